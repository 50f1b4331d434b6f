"""Follows each oddity from frame to frame."""

from typing import NamedTuple

import numpy as np

from . import signatures

_LAPSE = 1.0  # Seconds for which an oddity may be missed and still be the same.


class Trail(NamedTuple):
    whole: np.ndarray  # The signature of its whole path.
    last: np.ndarray
    seconds: float  # For which it has been clearly odd.
    time: float


class Trails:
    def __init__(self) -> None:
        self._trails: list[Trail] = []
        self._time = 0.0

    def wait(self, seconds: float) -> None:
        self._time += seconds
        self._trails = [trail for trail in self._trails if self._time - trail.time < _LAPSE]

    def follow(self, signature: np.ndarray, seconds: float) -> Trail:
        """Adds a sighting in this frame to the trail that it touches, or starts one."""
        trail = Trail(signature, signature, seconds, self._time)
        for index, old in enumerate(self._trails):
            if old.time < self._time and signatures.near(old.last, signature, 0):
                del self._trails[index]
                trail = trail._replace(whole=signatures.extended(old.whole, signature), seconds=old.seconds + seconds)
                break
        self._trails.append(trail)
        return trail
