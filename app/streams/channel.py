"""Requests and replies over one life of a worker."""

import asyncio
import itertools
import logging
from collections.abc import Callable
from typing import Any, NoReturn

from ..errors import Conflict
from ..events.messages import News
from ..worker.link import Link, WorkerLost
from ..worker.messages import AgentStatus, Command, Crash, Frame, LogLine, Question, Reply, Report, Request

log = logging.getLogger(__name__)

_START_SECONDS = 180.0  # Loading PyTorch from a cold disk, beside many other workers, can take minutes.


class Channel:
    def __init__(self, name: str, link: Link, patience: float) -> None:
        self.agent_status = AgentStatus()
        self._name = name
        self._link = link
        self._patience = patience
        self._ids = itertools.count()
        self._pending: dict[int, asyncio.Future[Any]] = {}
        self._open = True

    def tell(self, command: Command[None]) -> None:
        if self._open:
            self._link.send(Request(None, command))

    async def ask[T](self, command: Command[T]) -> T:
        if not self._open:
            raise _interrupted()
        number = next(self._ids)
        self._pending[number] = asyncio.get_running_loop().create_future()
        self._link.send(Request(number, command))
        try:
            return await self._pending[number]
        finally:
            del self._pending[number]

    async def listen(self, deliver: Callable[[Report | Frame | News | Question], None]) -> NoReturn:
        """Deliver messages until the worker ends or hangs, which raises `WorkerLost`."""
        patience = max(self._patience, _START_SECONDS)
        try:
            while True:
                async with asyncio.timeout(patience):
                    message = await self._link.receive()
                match message:
                    case Frame() | News() | Question():
                        deliver(message)
                    case Report() if message.busy_for > self._patience:
                        raise WorkerLost(f"the learner was stuck for {self._patience:g} s")
                    case Report():
                        patience = self._patience if message.device else patience
                        self.agent_status = message.agent_status
                        deliver(message)
                    case Reply():
                        self._settle(message)
                    case LogLine():
                        log.log(message.level, "%s: %s", self._name, message.text)
                    case Crash():
                        log.debug("%s: the worker's traceback:\n%s", self._name, message.trace)
                        raise WorkerLost(message.reason, message.cause)
        except TimeoutError:
            raise WorkerLost(f"the worker did not answer for {patience:g} s") from None
        finally:
            self._open = False
            for number in self._pending:
                self._settle(Reply(number, error=_interrupted()))

    def _settle(self, reply: Reply) -> None:
        future = self._pending.get(reply.number)
        if future is None or future.done():
            return
        if reply.error:
            future.set_exception(reply.error)
        else:
            future.set_result(reply.value)


def _interrupted() -> Conflict:
    return Conflict("the stream's worker stopped before it answered; see the stream's status")
