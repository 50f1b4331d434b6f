"""Three small clocks: one repairs timestamps, one paces recordings, one notices a decoder that lags."""

from .frames import DEFAULT_INTERVAL

_SHORTEST = 1e-3


class Timeline:
    """Turns timestamps that may be missing, repeat or jump into seconds that start at 0 and always rise."""

    def __init__(self, interval: float = DEFAULT_INTERVAL) -> None:
        self._usual = interval
        self._stamp: float | None = None
        self._arrival: float | None = None
        self._now: float | None = None

    def advance(self, stamp: float | None, arrival: float | None = None) -> float:
        """`arrival` is a monotonic reading for a camera's picture, and None for a recorded one."""
        waited = None if arrival is None or self._arrival is None else arrival - self._arrival
        step = None if stamp is None or self._stamp is None else stamp - self._stamp
        self._stamp, self._arrival = stamp, arrival
        # A recording may hold a picture for some seconds. A camera's clock cannot outrun ours by much.
        longest = max(10 * self._usual, 10 if waited is None else waited + 1)
        if step is not None and 0 < step <= longest:
            self._usual += (step - self._usual) / 8
        else:
            step = self._usual if waited is None else max(waited, _SHORTEST)
        self._now = 0.0 if self._now is None else self._now + step
        return self._now


class Pacer:
    """Plays recorded pictures at their own rate. After a hold-up it goes on from there, with no rush."""

    _SLACK = 0.25

    def __init__(self) -> None:
        self._start: float | None = None

    def delay(self, time: float, now: float) -> float:
        """Seconds from `now` until the picture at `time` is due."""
        if self._start is None or now > self._start + time + self._SLACK:
            self._start = now - time
        return max(self._start + time - now, 0)


class Backlog:
    """How far decoding lags behind a camera: the time spent on packets, less the time that they cover."""

    LIMIT = 0.5

    def __init__(self) -> None:
        self._seconds = 0.0

    def add(self, spent: float, covered: float) -> None:
        self._seconds = min(max(self._seconds + spent - covered, 0), 4 * self.LIMIT)

    @property
    def too_long(self) -> bool:
        return self._seconds > self.LIMIT
