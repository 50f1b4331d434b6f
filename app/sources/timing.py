"""Small clocks that repair timestamps, pace recordings, limit a rate, and notice a decoder that lags."""

from .frames import DEFAULT_INTERVAL

_SHORTEST = 1e-3
_GAP = 2.0  # Seconds. No shorter pause is a cut.
_LONGEST_GAP = 366 * 86400.0  # In a recording. A longer one is a clock being set.


class Timeline:
    """Turns timestamps that may be missing, repeat or jump into seconds that start at 0 and always rise.

    `jumped` says that the last picture does not follow from the one before: the clock went back, or there was a gap.
    """

    def __init__(self, interval: float = DEFAULT_INTERVAL) -> None:
        self.jumped = False
        self._usual = self._step = interval
        self._stamp: float | None = None
        self._arrival: float | None = None
        self._now: float | None = None

    def advance(self, stamp: float | None, arrival: float | None = None) -> float:
        """`arrival` is a monotonic reading for a camera's picture, and None for a recorded one."""
        waited = None if arrival is None or self._arrival is None else arrival - self._arrival
        stated = None if stamp is None or self._stamp is None else stamp - self._stamp
        self._stamp, self._arrival = stamp, arrival
        if self._now is None:
            self._now = 0.0
            return 0.0
        longest = _LONGEST_GAP if waited is None else max(10 * self._usual, waited + 1)  # It cannot outrun our clock.
        guessed = self._usual if waited is None else max(waited, _SHORTEST)
        step = stated if stated is not None and 0 < stated <= longest else guessed
        gap = step > max(_GAP, 10 * self._usual, 3 * self._step)  # Two alike are a new rate.
        gap &= waited is None or self._now > 0  # A camera's stated rate is too often made up to judge its first.
        self.jumped = gap or (waited is None and stated is not None and not -_GAP < stated <= longest)
        if step == stated and not gap:
            self._usual += (step - self._usual) / 8
        self._step, self._now = step, self._now + step
        return self._now


class Pacer:
    """Plays recorded pictures at their own rate. After a hold-up of more than `slack` seconds, it does not rush."""

    def __init__(self, slack: float = 0.25) -> None:
        self._slack = slack
        self._start: float | None = None

    def delay(self, time: float, now: float, cut: bool = False) -> float:
        """Seconds from `now` until the picture at `time` is due. A gap in the recording is not sat out."""
        if self._start is None or now > self._start + time + self._slack:
            self._start = now - time
        elif cut:
            self._start = min(self._start, now - time + _GAP)
        return max(self._start + time - now, 0)


class Thinner:
    """Lets pictures through at no more than a rate on average, evenly. `interval` is that of the last two."""

    _EARLY = 0.1  # Of an interval, so that jitter does not halve a camera whose rate is the limit.

    def __init__(self) -> None:
        self.interval = DEFAULT_INTERVAL
        self._due = 0.0
        self._last: float | None = None

    def passes(self, time: float, fps: float | None) -> bool:
        if fps:
            self._due = min(self._due, time + 2 / fps)  # The limit may have been raised.
            if time < self._due - self._EARLY / fps:
                return False
            self._due = (self._due if time - self._due < 1 / fps and self._last is not None else time) + 1 / fps
        if self._last is not None:
            self.interval = time - self._last
        self._last = time
        return True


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
