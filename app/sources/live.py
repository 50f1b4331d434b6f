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
from .browser import NOT_SHARED, Mailbox
from .causes import LoginRefused
from .certificates import Untrusted
from .frames import DEFAULT_INTERVAL, Frame, Picture, Size, Sizing
from .opening import read_pictures
from .pulse import STALL, Pulse
from .spec import Kind, SourceSpec
from .timing import Pacer, Thinner

RETRY_DELAYS = (0.25, 0.5, 1.0, 2.0)
LOGIN_DELAYS = (30.0, 60.0, 120.0, 240.0, 480.0, 900.0)  # Cameras lock an account after a few bad logins.

_NO_KEYFRAME = "the camera sends video, and we wait for its next keyframe"
_RATE_WINDOW = 3.0
_FETCHING = 2.0  # Seconds that a playlist's segment may be late, and still be caught up with.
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
    reason: str | None  # Fit to show a user. None while running, and while starting in good time.
    rate: float  # Pictures a second, after thinning to `fps`.
    dropped: int  # Overtaken, damaged or skipped, outside pauses.
    size: Size | None
    fingerprint: str | None = None  # Of the certificate that was just refused.
    retry_in: float | None = None  # Seconds until a refused login is tried again.


class LiveReader:
    """Reconnects to a camera for ever, and loops a recording at its own rate.

    One thread calls `take`; any may call the rest. `connect` replaces the spec's own way to open it.
    """

    def __init__(
        self,
        spec: SourceSpec,
        sizing: Sizing,
        connect: Callable[[], Generator[Picture]] | None = None,
        fps: float | None = None,
    ) -> None:
        self._spec, self._sizing = spec, sizing
        self._mailbox, self._pulse, self._thinner = Mailbox(), Pulse(fps), Thinner()
        warn_once = lru_cache(maxsize=1024)(partial(log.warning, "%s"))
        self._connect = connect or partial(read_pictures, spec, sizing, warn_once, self._mailbox, self._pulse)
        self._thread = threading.Thread(target=self._run, name=f"read {spec.default_name}", daemon=True)
        self._changed = threading.Condition()
        self._stopping = self._paused = False
        self._waiting: deque[Picture] = deque()
        self._taken_at, self._turnaround = time.monotonic(), 1.0  # The mean time until the taker asks again.
        self._size: Size | None = None
        self._state = SourceState.STARTING
        self._reason: str | None = None
        self._fingerprint: str | None = None
        self._dropped = self._failures = self._refusals = 0
        self._failed_at = self._unshared_at = 0.0  # Monotonic, and Unix time.
        self._login_due: float | None = None
        self._hurried = self._cut_owed = False
        self._arrivals: deque[tuple[float, int]] = deque(maxlen=256)
        self._last_good = time.monotonic()
        self._time, self._interval = 0.0, DEFAULT_INTERVAL
        self._pacer = Pacer(_FETCHING) if spec.is_camera else Pacer()

    def start(self) -> Self:
        self._last_good = self._pulse.last = time.monotonic()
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

    def limit(self, fps: float | None) -> None:
        """Passes on no more than this many pictures a second. The others do not count as dropped."""
        self._pulse.fps = fps

    def retry(self) -> None:
        """Ends the wait for the next attempt, such as after a refused login."""
        with self._changed:
            self._hurried, self._login_due = True, None
            self._changed.notify_all()

    def end_sharing(self) -> None:
        """Nothing that a browser has pushed so far is given out any more."""
        with self._changed:
            self._unshared_at, self._cut_owed = time.time(), True
            self._waiting.clear()
            self._state, self._reason = SourceState.RECONNECTING, NOT_SHARED

    def push(self, jpeg: bytes) -> None:
        """Gives a `browser` source its next picture, without waiting."""
        if self._spec.kind is not Kind.BROWSER:
            raise UserError(f"only a 'browser' source takes pictures, and this one is {self._spec.display}")
        self._mailbox.push(jpeg)

    def status(self) -> SourceStatus:
        with self._changed:
            now, (state, reason) = time.monotonic(), self._condition()
            window = max(_RATE_WINDOW, 3 * self._interval) if state is SourceState.RUNNING else _RATE_WINDOW
            recent = [arrival for arrival in self._arrivals if now - arrival[0] < window]
            span = recent[-1][0] - recent[0][0] if recent else 0
            rate = sum(count for _, count in recent[1:]) / span if span else 0.0
            retry_in = None if self._login_due is None else max(self._login_due - now, 0)
            return SourceStatus(state, reason, rate, self._dropped, self._size, self._fingerprint, retry_in)

    def _condition(self) -> tuple[SourceState, str | None]:
        pulse, state, unseen = self._pulse, self._state, time.monotonic() - self._last_good
        if self._spec.kind is Kind.NETWORK and self._reason and pulse.last > self._failed_at and not pulse.overdue:
            return state, _NO_KEYFRAME
        if self._reason or not self._spec.is_camera:
            return state, self._reason
        if pulse.overdue:
            return SourceState.RECONNECTING, "the camera has sent no new picture in time"
        if unseen > (pulse.patience if state is SourceState.RUNNING else STALL):
            return SourceState.STARTING, _NO_KEYFRAME if pulse.beats else "the camera has yet to send a picture"
        return state, None

    def _run(self) -> None:
        while not self._stopping:
            try:
                self._play()
            except UserError as error:
                self._fail(error)
            except Exception as error:  # Whatever a driver throws, the stream must live on.
                self._fail(UserError(scrub(f"reading failed with {type(error).__name__}: {error}")))

    def _play(self) -> None:
        """One connection or lap. Its clock is shifted to go on from the one before."""
        shift = None
        with closing(self._connect()) as pictures:
            for picture in pictures:
                if shift is None:
                    gap = min(self._interval, 1) if picture.recorded else time.monotonic() - self._last_good
                    shift = self._time + gap - picture.time
                picture = replace(picture, time=picture.time + shift)
                if picture.recorded:
                    self._wait(self._pacer.delay(picture.time, time.monotonic(), picture.cut))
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
            if picture.captured_at <= self._unshared_at:
                return
            if self._spec.kind is not Kind.NETWORK:  # Which beats for each packet.
                self._pulse.beat()
            now, self._time = time.monotonic(), picture.time
            if not picture.damaged:
                self._state, self._reason, self._fingerprint = SourceState.RUNNING, None, None
                self._size, self._last_good, self._failures, self._refusals = picture.size, now, 0, 0
            self._cut_owed |= picture.cut
            if not self._thinner.passes(picture.time, self._pulse.fps):
                return
            self._arrivals.append((now, 1 + picture.skipped))
            self._interval = self._thinner.interval
            if not self._paused:
                self._dropped += picture.skipped + picture.damaged
            if picture.damaged:
                return
            self._waiting.append(replace(picture, cut=self._cut_owed))
            self._cut_owed = False
            self._drop_overtaken()
            self._changed.notify_all()

    def _drop_overtaken(self) -> None:
        waiting, spare = self._waiting, self._turnaround < min(self._interval, 1) and not self._paused
        while len(waiting) > 1:
            if spare and len(waiting) == 2 and time.time() - waiting[0].captured_at < _GRACE:
                return
            if waiting.popleft().cut:
                waiting[0] = waiting[0].after_cut()
            self._dropped += not self._paused

    def _fail(self, error: UserError) -> None:
        with self._changed:
            self._state = SourceState.RECONNECTING if self._spec.is_camera else SourceState.FAILED
            self._reason, self._failed_at = str(error), time.monotonic()
            self._fingerprint = error.fingerprint if isinstance(error, Untrusted) else None
            self._failures += 1
            delay = RETRY_DELAYS[min(self._failures, len(RETRY_DELAYS)) - 1]
            if isinstance(error, LoginRefused):
                self._refusals += 1
                delay = LOGIN_DELAYS[min(self._refusals, len(LOGIN_DELAYS)) - 1]
                self._login_due = self._failed_at + delay
            if self._spec.kind is not Kind.BROWSER:  # A mailbox does its own waiting.
                self._hurried = False
                self._changed.wait_for(lambda: self._stopping or self._hurried, delay)
            self._login_due = None

    def _wait(self, seconds: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._stopping, seconds)
