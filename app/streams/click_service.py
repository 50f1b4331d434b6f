"""The click model, in one process for all streams, which lives only while it is in use."""

import asyncio
import logging
import math
import pickle
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from ownflow.agent.pretrained import CLICK_MODEL, stored

log = logging.getLogger(__name__)

IDLE_SECONDS = 600.0  # Loading takes several seconds, and the model nearly as much memory as a stream.
_RETRY_SECONDS = 30.0  # After a failure. Meanwhile a click is told at once, and makes do with its first outline.
_ANSWER_SECONDS = 180.0  # Loading PyTorch from a cold disk included.
_FETCHING = "Outlines are rough until the model for outlining a click has been downloaded."


class ClickService:
    """Questions take turns. Each is answered, with bytes or with the text of a failure."""

    def __init__(self, folder: Path | None, device: str) -> None:
        self.notice: str | None = None
        self._folder, self._device = folder, device
        self._process: subprocess.Popen[bytes] | None = None
        self._talking = ThreadPoolExecutor(1, "click-model")
        self._turn = asyncio.Lock()
        self._failure, self._retry_at = "", 0.0
        self._idle: asyncio.TimerHandle | None = None

    @property
    def fetching(self) -> bool:
        return self.notice is _FETCHING

    async def fetch(self) -> None:
        """Downloads the model if it is not on this machine, so that the status can say if it is missing."""
        async with self._turn:
            await self._fetch()
            self._end()

    async def answer(self, question: bytes) -> bytes | str:
        async with self._turn:
            if time.monotonic() < self._retry_at or not (self._process or await self._fetch()):
                return self._failure
            return await self._ask(question, _ANSWER_SECONDS)

    def close(self) -> None:
        self._retry_at = math.inf
        self._end()

    def _end(self) -> None:
        """The next question starts the process again."""
        process, self._process = self._process, None
        if process:
            process.kill()
            self._talking.submit(_release, process)

    async def _fetch(self) -> bool:
        if await asyncio.to_thread(stored, CLICK_MODEL, self._folder):
            return True
        self.notice = self.notice or (None if self._folder else _FETCHING)
        return isinstance(await self._ask(None, None), bytes)

    async def _ask(self, question: bytes | None, patience: float | None) -> bytes | str:
        if self._idle:
            self._idle.cancel()
        loop = asyncio.get_running_loop()
        try:
            self._process = self._process or self._start()
            async with asyncio.timeout(patience):
                reply = await loop.run_in_executor(self._talking, _exchange, self._process, question)
        except OSError, EOFError, pickle.UnpicklingError:
            reply = "the process that outlines clicks has ended or does not answer, and will be started again"
        finally:
            self._idle = loop.call_later(IDLE_SECONDS, self._end)
        if isinstance(reply, bytes):
            self.notice = None
        elif self._retry_at < math.inf:
            self._fail(reply)
        return reply

    def _start(self) -> subprocess.Popen[bytes]:
        command = [sys.executable, "-P", "-m", "ownflow.app.worker.click_process", self._device]
        folder = [str(self._folder)] if self._folder else []
        return subprocess.Popen([*command, *folder], stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def _fail(self, why: str) -> None:
        self._end()
        self._failure, self._retry_at = why, time.monotonic() + _RETRY_SECONDS
        if (notice := f"Outlines are rough, since {why}.") != self.notice:  # As an agent says it, so it shows once.
            log.warning("%s", notice)
        self.notice = notice


def _exchange(process: subprocess.Popen[bytes], question: bytes | None) -> bytes | str:
    assert process.stdin and process.stdout
    pickle.dump(question, process.stdin)
    process.stdin.flush()
    reply: bytes | str = pickle.load(process.stdout)
    return reply


def _release(process: subprocess.Popen[bytes]) -> None:
    with suppress(OSError), process:  # Closes its pipes, and waits for it.
        pass
