"""An agent's line to the click model, which the server runs once for all streams."""

import itertools
from collections.abc import Callable
from concurrent.futures import Future

from ownflow.agent.pretrained import ModelMissing

from .messages import Answer, Question


class ClickClient:
    def __init__(self, send: Callable[[Question], object]) -> None:
        self._send = send
        self._numbers = itertools.count()
        self._waiting: dict[int, Future[bytes]] = {}

    def __call__(self, question: bytes) -> Future[bytes]:
        number = next(self._numbers)
        future = self._waiting[number] = Future[bytes]()
        self._send(Question(number, question))
        return future

    def settle(self, answer: Answer) -> None:
        future = self._waiting.pop(answer.number)
        if isinstance(answer.reply, str):
            future.set_exception(ModelMissing(answer.reply))
        else:
            future.set_result(answer.reply)
