"""The one interface between the server and a worker, wherever that worker runs."""

from collections.abc import Callable
from typing import Protocol

from .messages import Cause, Message, Plan, Request


class WorkerLost(Exception):
    """A worker has ended or stopped answering. The message says how."""

    def __init__(self, reason: str, cause: Cause = Cause.CRASH) -> None:
        super().__init__(reason)
        self.cause = cause


class Link(Protocol):
    """The place of one stream's worker. Each `open` … `end` is one life; `close` gives the place up."""

    async def open(self, waiting: Callable[[str], None]) -> None:
        """Start a worker that knows nothing yet. While there is no room for it, tell `waiting` why."""

    def send(self, request: Request) -> None:
        """Deliver in order, without blocking. A lost worker shows in `receive`, not here."""

    async def receive(self) -> Message:
        """The worker's next message. Raises `WorkerLost`."""

    async def end(self) -> None:
        """Kill the worker, whatever it is doing."""

    async def close(self) -> None: ...


LinkFactory = Callable[[Plan], Link]
