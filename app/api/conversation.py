"""What every WebSocket shares: a seat, its jobs, and how a refusal closes it."""

import asyncio
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from fastapi import WebSocket, WebSocketDisconnect

from ..errors import UserError
from .common import status_of
from .sign_ins import SignIn

_REASON_BYTES = 123  # All that a close frame can carry.


class Full(UserError):
    """No room for another client."""


class SignedOut(UserError):
    pass


class Seats:
    def __init__(self, count: int) -> None:
        self._count = count
        self._taken = 0

    @contextmanager
    def take(self) -> Iterator[None]:
        if self._taken >= self._count:
            raise Full(f"the server has its limit of {self._count} clients; raise max_clients")
        self._taken += 1
        try:
            yield
        finally:
            self._taken -= 1


async def converse(socket: WebSocket, conversation: Coroutine[Any, Any, None]) -> None:
    """A refusal closes the socket with 4000 plus its HTTP status, and says why."""
    try:
        await socket.accept()
        with socket.app.state.seats.take():
            await first_of(conversation, _sign_out(socket))
    except WebSocketDisconnect:
        pass
    except UserError as error:
        status = {Full: 429, SignedOut: 401}.get(type(error), status_of(error))
        code = 4400 if status == 422 else 4000 + status
        reason = str(error).encode(errors="replace")[:_REASON_BYTES].decode(errors="ignore")
        with suppress(TimeoutError, WebSocketDisconnect):
            await asyncio.wait_for(socket.close(code, reason), 1)
    finally:
        conversation.close()


async def first_of(*jobs: Coroutine[Any, Any, None]) -> None:
    tasks = [asyncio.create_task(job) for job in jobs]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    done.pop().result()


async def _sign_out(socket: WebSocket) -> None:
    sign_in: SignIn | None = socket.scope.get("sign_in")
    await (sign_in.ended if sign_in else asyncio.Event()).wait()
    raise SignedOut("you are signed out")


async def receive(socket: WebSocket) -> str | bytes:
    message = await socket.receive()
    if message["type"] == "websocket.disconnect":
        raise WebSocketDisconnect
    data: str | bytes = message["text"] if message.get("bytes") is None else message["bytes"]
    return data
