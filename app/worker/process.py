"""A worker in a child process of the server."""

import asyncio
import multiprocessing
import os
import pickle
import signal
import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from .link import WorkerLost
from .messages import Cause, Message, Plan, Request

_SPAWN = multiprocessing.get_context("spawn")  # Neither CUDA nor a threaded server survives a fork.


class _Pipe:
    """Pickles straight to and from a socket. `multiprocessing`'s pipe would copy each array several more times."""

    def __init__(self, end: socket.socket) -> None:
        with end:  # It stays open until its two files are closed.
            self._reader, self._writer = end.makefile("rb"), end.makefile("wb")

    def send(self, message: object) -> None:
        pickle.dump(message, self._writer, protocol=5)
        self._writer.flush()

    def receive(self) -> Any:
        try:
            return pickle.load(self._reader)
        except pickle.UnpicklingError as error:  # The sender died in the middle of a message.
            raise EOFError from error

    def close(self) -> None:
        self._reader.close()
        with suppress(OSError):  # Bytes for a dead worker cannot be flushed.
            self._writer.close()


class ProcessLink:
    def __init__(self, plan: Plan) -> None:
        self._name = f"ownflow-{plan.name}"
        self._sending = ThreadPoolExecutor(1, f"{self._name}-send")
        self._receiving = ThreadPoolExecutor(1, f"{self._name}-receive")

    async def open(self, waiting: Callable[[str], None]) -> None:
        try:
            near_end, far_end = socket.socketpair()
            self._pipe = _Pipe(near_end)
            with far_end:
                self._process = _SPAWN.Process(target=_main, args=(far_end,), name=self._name)
                self._process.start()
        except OSError as error:
            raise WorkerLost(f"the worker could not be started: {error.strerror}") from None

    def send(self, request: Request) -> None:
        self._sending.submit(self._pipe.send, request)

    async def receive(self) -> Message:
        try:
            return await asyncio.wrap_future(self._receiving.submit(self._pipe.receive))
        except EOFError, OSError:
            await asyncio.wrap_future(self._receiving.submit(self._process.join, 1))
            code = self._process.exitcode
            raise WorkerLost(_describe_exit(code), Cause.OUTSIDE if code == -9 else Cause.CRASH) from None

    async def end(self) -> None:
        # A worker holds nothing that needs flushing, and a decoder cannot be interrupted safely.
        self._process.kill()
        await asyncio.shield(asyncio.wrap_future(self._receiving.submit(self._release)))

    async def close(self) -> None:
        self._sending.shutdown(wait=False)
        self._receiving.shutdown(wait=False)

    def _release(self) -> None:
        self._process.join()
        self._process.close()
        self._sending.submit(self._pipe.close).result()


def _describe_exit(code: int | None) -> str:
    if code is None or code >= 0:
        return f"the worker ended with exit status {code}"
    hint = "; the system does that when memory runs out" if code == -9 else ""
    return f"the worker was ended by signal {-code} ({signal.strsignal(-code)}){hint}"


def _main(end: socket.socket) -> None:
    # Ctrl-C and service managers signal the whole group, but the server still needs a last checkpoint from
    # us. It then kills us; if it dies first, the pipe closes and `Worker.run` returns.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    from .worker import Worker

    pipe = _Pipe(end)
    Worker(pipe.receive, pipe.send).run()
    os._exit(0)
