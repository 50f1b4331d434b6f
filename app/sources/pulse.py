"""Whether a camera is alive, judged by its own pace and across its connections."""

import time
import zlib
from collections import deque

STALL = 6.0  # Seconds without a new picture after which a camera of an ordinary rate counts as lost.
FIRST_WAIT = 30.0  # The same while its rate is not yet known.
LINGER = 2.0  # Seconds for which a lost camera's connection is kept.

_LONGEST = 900.0
_MISSED = 2.5  # Of its own intervals, after which a slow camera counts as lost.
_REMEMBERED = 4096  # Packets: more than a server keeps to replay.


class Pulse:
    """The reading thread beats, and any thread may look. `fps` is the most pictures a second that are wanted."""

    def __init__(self, fps: float | None = None) -> None:
        self.fps = fps
        self.answered = False  # Whether the camera has ever answered.
        self.streamed = False  # Whether it has ever sent live video, as opposed to a recording.
        self.beats = 0
        self.last = time.monotonic()
        self._gaps: tuple[float, ...] = ()
        self._seen: deque[int] = deque(maxlen=_REMEMBERED)

    def beat(self, covered: float = 0.0) -> None:
        """New data came. `covered` is its distance from the last on the camera's clock, which bursts do not upset."""
        if self.beats:
            self._gaps = (*self._gaps[-7:], max(self.silence, covered))
        self.answered, self.beats, self.last = True, self.beats + 1, time.monotonic()

    def remember(self, data: bytes | memoryview, stamp: int = 0) -> None:
        self._seen.append(_digest(data, stamp))

    def has_seen(self, data: bytes | memoryview, stamp: int = 0, *, last: bool = False) -> bool:
        digest = _digest(data, stamp)
        return bool(self._seen) and self._seen[-1] == digest if last else digest in self._seen

    @property
    def silence(self) -> float:
        return time.monotonic() - self.last

    @property
    def patience(self) -> float:
        """The silence that this camera may keep. One long gap is an outage, and two are its pace."""
        gaps = sorted(self._gaps)
        pace = min(_MISSED * gaps[-2], _LONGEST) if len(gaps) > 1 else 0
        return max(pace, STALL if len(gaps) > 2 else FIRST_WAIT)

    @property
    def overdue(self) -> bool:
        return self.silence > (self.patience if self.answered else STALL)

    def time_left(self, connected: float) -> float:
        """Seconds until a connection that was made at this monotonic time should be given up."""
        return max(self.last, connected) + self.patience + LINGER - time.monotonic()


def _digest(data: bytes | memoryview, stamp: int) -> int:
    return hash((zlib.crc32(data), len(data), stamp))
