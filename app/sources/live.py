"""A source read in its own thread, whose pictures are dropped rather than kept waiting."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import lru_cache, partial
from typing import Self

from ..errors import UserError
from .addresses import scrub
from .browser import Mailbox
from .frames import DEFAULT_INTERVAL, Frame, Picture, Size, Sizing
from .opening import read_pictures
from .spec import Kind, SourceSpec
from .timing import Pacer

STALL = 6.0  # Seconds without a good picture after which a camera counts as lost.
RETRY_DELAYS = (0.25, 0.5, 1.0, 2.0)

_RATE_WINDOW = 3.0
_GRACE = 0.05  # Seconds for which a picture that a newer one has followed may still be taken.

log = logging.getLogger(__name__)


class SourceState(StrEnum):
    STARTING = "starting"
    RUNNING = "running"
    RECONNECTING = "reconnecting"  # A camera is lost.
    FAILED = "failed"  # A file or folder is unreadable. It is tried again too.


@dataclass(frozen=True)
class SourceStatus:
    state: SourceState
    reason: str | None  # Fit to show a user. None while starting or running.
    rate: float  # Pictures a second.
    dropped: int  # Overtaken, damaged or skipped, outside pauses.
    size: Size | None


class LiveReader:
    """Reconnects to a camera for ever, and loops a recording at its own rate.

    One thread calls `take`; any may call the rest. `connect` replaces the spec's own way to open it.
    """

    def __init__(
        self, spec: SourceSpec, sizing: Sizing, connect: Callable[[], Generator[Picture]] | None = None
    ) -> None:
        self._spec, self._sizing = spec, sizing
        self._mailbox = Mailbox()
        warn_once = lru_cache(maxsize=1024)(partial(log.warning, "%s"))
        self._connect = connect or partial(read_pictures, spec, sizing, warn_once, self._mailbox)
        self._thread = threading.Thread(target=self._run, name=f"read {spec.default_name}", daemon=True)
        self._changed = threading.Condition()
        self._stopping = self._paused = False
        self._waiting: deque[Picture] = deque()
        self._taken_at, self._turnaround = time.monotonic(), 1.0  # The mean time until the taker asks again.
        self._size: Size | None = None
        self._state = SourceState.STARTING
        self._reason: str | None = None
        self._dropped = self._failures = 0
        self._arrivals: deque[tuple[float, int]] = deque(maxlen=256)
        self._last_good = time.monotonic()
        self._time, self._interval = 0.0, DEFAULT_INTERVAL
        self._pacer = Pacer()

    def start(self) -> Self:
        self._last_good = time.monotonic()
        self._thread.start()
        return self

    def stop(self, wait: float = 1.0) -> bool:
        """Whether the thread has ended. One that waits on a silent camera closes it and ends by itself."""
        with self._changed:
            self._stopping = True
            self._changed.notify_all()
        self._mailbox.close()
        self._thread.join(wait)
        return not self._thread.is_alive()

    def take(self, timeout: float) -> Frame | None:
        """The newest frame not yet taken, or None if none comes in time.

        A network often holds one frame up until the next. A taker that is faster than the source gets both.
        """
        with self._changed:
            self._turnaround += 0.1 * (min(time.monotonic() - self._taken_at, 1) - self._turnaround)
            self._changed.wait_for(lambda: self._waiting or self._stopping, timeout)
            self._drop_overtaken()
            picture, self._taken_at = self._waiting.popleft() if self._waiting else None, time.monotonic()
            self._changed.notify_all()
        return picture.frame(self._sizing) if picture else None

    def pause(self, paused: bool) -> None:
        """While paused, a recording moves on by one picture for each `take`. A camera runs on."""
        with self._changed:
            self._paused = paused
            self._changed.notify_all()

    def push(self, jpeg: bytes) -> None:
        """Gives a `browser` source its next picture, without waiting."""
        if self._spec.kind is not Kind.BROWSER:
            raise UserError(f"only a 'browser' source takes pictures, and this one is {self._spec.display}")
        self._mailbox.push(jpeg)

    def status(self) -> SourceStatus:
        with self._changed:
            now, state, reason = time.monotonic(), self._state, self._reason
            if self._spec.is_camera and reason is None and now - self._last_good > STALL:
                state, reason = (
                    SourceState.RECONNECTING,
                    f"the camera has sent no whole picture for {STALL:g} s",
                )
            recent = [arrival for arrival in self._arrivals if now - arrival[0] < _RATE_WINDOW]
            span = recent[-1][0] - recent[0][0] if recent else 0
            rate = sum(count for _, count in recent[1:]) / span if span else 0.0
            return SourceStatus(state, reason, rate, self._dropped, self._size)

    def _run(self) -> None:
        while not self._stopping:
            try:
                self._play()
            except UserError as error:
                self._fail(str(error))
            except Exception as error:  # Whatever a driver throws, the stream must live on.
                self._fail(scrub(f"reading failed with {type(error).__name__}: {error}"))

    def _play(self) -> None:
        """One connection or lap. Its clock is shifted to go on from the one before."""
        shift = None
        with closing(self._connect()) as pictures:
            for picture in pictures:
                if shift is None:
                    gap = self._interval if picture.recorded else time.monotonic() - self._last_good
                    shift = self._time + gap - picture.time
                picture = replace(picture, time=picture.time + shift)
                if picture.recorded:
                    self._wait(self._pacer.delay(picture.time, time.monotonic()))
                    picture = replace(picture, captured_at=time.time())
                self._offer(picture)
                if self._stopping:
                    return
        if shift is None:
            raise UserError("the source gave no pictures")

    def _offer(self, picture: Picture) -> None:
        with self._changed:
            if not self._spec.is_camera:
                self._changed.wait_for(lambda: self._stopping or not (self._paused and self._waiting))
            now = time.monotonic()
            self._arrivals.append((now, 1 + picture.skipped))
            self._time, self._interval = picture.time, min(picture.time - self._time, 1)
            if not self._paused:
                self._dropped += picture.skipped + picture.damaged
            if picture.damaged:
                return
            self._waiting.append(picture)
            self._drop_overtaken()
            self._size = picture.size
            self._state, self._reason, self._failures, self._last_good = SourceState.RUNNING, None, 0, now
            self._changed.notify_all()

    def _drop_overtaken(self) -> None:
        waiting, spare = self._waiting, self._turnaround < self._interval and not self._paused
        while len(waiting) > 1:
            if spare and len(waiting) == 2 and time.time() - waiting[0].captured_at < _GRACE:
                return
            if waiting.popleft().cut:
                waiting[0] = replace(waiting[0], cut=True)
            self._dropped += not self._paused

    def _fail(self, reason: str) -> None:
        with self._changed:
            self._state = SourceState.RECONNECTING if self._spec.is_camera else SourceState.FAILED
            self._reason = reason
            self._failures += 1
        if self._spec.kind is not Kind.BROWSER:  # A mailbox does its own waiting.
            self._wait(RETRY_DELAYS[min(self._failures, len(RETRY_DELAYS)) - 1])

    def _wait(self, seconds: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._stopping, seconds)
