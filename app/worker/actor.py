"""A worker inside a Ray actor.

The actor is made with no arguments, so what Ray keeps in order to restart it holds no source and no password.
"""

import pickle
import queue
import threading
from collections.abc import Callable

from .messages import Message, Request

Run = Callable[[Callable[[], Request], Callable[[Message], None]], None]

_POLL_SECONDS = 1.0
_OUTBOX = 2  # A report and a reply. Beyond that the worker waits, and then sends only its newest frame.


class Replaced(Exception):
    """The call was meant for an earlier life of this actor."""


def run_worker(receive: Callable[[], Request], send: Callable[[Message], None]) -> None:
    from .worker import Worker

    Worker(receive, send).run()


class WorkerActor:
    def __init__(self) -> None:
        self._life: str | None = None
        self._inbox: queue.SimpleQueue[Request] = queue.SimpleQueue()
        self._outbox: queue.Queue[Message] = queue.Queue(_OUTBOX)
        self._claiming = threading.Lock()

    def claim(self, life: str, run: Run) -> bool:
        """Start the worker. False if this process has already had another, and must be restarted first."""
        with self._claiming:
            if self._life is None:
                self._life = life
                threading.Thread(target=run, args=(self._inbox.get, self._outbox.put), daemon=True).start()
            return self._life == life

    def deliver(self, life: str, requests: bytes) -> None:
        """As bytes, since arrays from Ray would pin its object store while the agent kept them."""
        self._check(life)
        for request in pickle.loads(requests):
            self._inbox.put(request)

    def collect(self, life: str) -> list[Message]:
        self._check(life)
        try:
            messages = [self._outbox.get(timeout=_POLL_SECONDS)]
        except queue.Empty:
            return []
        return messages + [self._outbox.get() for _ in range(self._outbox.qsize())]

    def _check(self, life: str) -> None:
        if life != self._life:
            raise Replaced
