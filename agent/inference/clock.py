"""Frame times, as multiples of the usual interval."""

from collections import deque
from statistics import median_low

_JITTER = 1.12  # Intervals this close to the usual one are the clock's fault, not the camera's.
_SPAN = 31  # Intervals, whose median is the usual one: a second's worth, so that a burst of drops leaves it alone.
_SHORTEST, _LONGEST = 0.25, 8.0  # Usual steps, beyond which scaling a velocity says nothing.


class Clock:
    def __init__(self) -> None:
        self._intervals: deque[float] = deque(maxlen=_SPAN)
        self._last: float | None = None

    def interval(self, time: float | None, *, follows: bool, skipped: int = 0) -> float:
        """The time since the last frame, in usual steps. It is 1 when the times are missing or make no sense.

        `skipped` frames were left out on purpose before this one, which says nothing against the usual step.
        """
        last, self._last = self._last, time
        if not follows or time is None or last is None or time <= last:
            return 1.0
        self._intervals.append((time - last) / (skipped + 1))
        interval = (time - last) / median_low(self._intervals)
        return 1.0 if 1 / _JITTER < interval < _JITTER else min(max(interval, _SHORTEST), _LONGEST)
