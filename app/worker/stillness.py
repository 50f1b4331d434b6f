"""Leaves out the frames of a still scene, so that it costs little."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ownflow.agent.frames import Region, region_slices

from ..sources import Frame

_CELL = 4  # Pixels on a side. Its mean has a quarter of a pixel's noise, and still shows a thing 6 pixels across.
_LEAST_CHANGE, _MOST_NOISE = 8.0, 32.0  # Levels of a cell's colour, between which its threshold is learned.
_LIGHT_CELLS, _MOST_LIGHT = 7, 20.0  # A change this wide, and of no more levels, is a shadow or the exposure.
_NOISE_FACTOR = 4.5  # A cell's threshold, in its own mean changes.
_GRAIN_FACTOR = 3.0  # Of the whole frame's mean change, which a keyframe raises for one frame in every cell.
_NOISE_RATE = 0.04  # For each frame.
_SETTLING_SECONDS = 2.0  # For which every frame is taken after a long motion, a cut or a command.
_REST_FRAMES = 15  # Between two steps at rest, within the two bounds below.
_REST_SECONDS = 1.0, 2.0  # Tracks and the timers of events need a step now and then.
_BREAK_SECONDS = 0.5  # A motion that comes this long after the last is a new one.


@dataclass(frozen=True)
class Due:
    frame: Frame
    skipped: int = 0  # Frames just before it that showed nothing new.


class Stillness:
    """Compares each frame with the last one that was passed on, so that even the slowest motion adds up."""

    def __init__(self) -> None:
        self.resting = False
        self._seen: np.ndarray | None = None
        self._noise = np.zeros(0, np.float32)
        self._last: Frame | None = None  # If it was left out.
        self._skipped = 0
        self._passed_at = self._moving_since = self._moved_at = self._awake_until = 0.0

    def wake(self) -> None:
        self._seen, self.resting = None, False

    def sift(self, frame: Frame, ignored: Sequence[Region]) -> list[Due]:
        """What to step for this frame. A motion comes with the frame before it, so that its speed is right."""
        cells, now = _cells(frame.rgb), frame.time
        moved = not frame.cut and self._differs(cells, ignored)
        if frame.cut or self._seen is None or self._seen.shape != cells.shape:
            self._awake_until = now + _SETTLING_SECONDS
        elif moved:
            self._stir(now)
        awake = moved or now <= self._awake_until
        self.resting = not awake or (self.resting and now == self._moving_since)  # One odd frame is no waking.
        if not (awake or self._rested(now)):
            self._last, self._skipped = frame, self._skipped + 1
            return []
        before = self._last if moved else None
        due = [Due(before, self._skipped - 1), Due(frame)] if before else [Due(frame, self._skipped)]
        self._seen, self._passed_at, self._last, self._skipped = cells, now, None, 0
        return due

    def _differs(self, cells: np.ndarray, ignored: Sequence[Region]) -> bool:
        if self._seen is None or self._seen.shape != cells.shape:
            return False
        difference = cv2.subtract(cells, self._seen, dtype=cv2.CV_32F)
        for region in region_slices(ignored, *cells.shape[:2]):
            difference[region] = 0
        light = cv2.blur(difference, (_LIGHT_CELLS, _LIGHT_CELLS)).clip(-_MOST_LIGHT, _MOST_LIGHT)
        change = np.maximum.reduce(cv2.split(cv2.absdiff(difference, light)))
        if self._noise.shape != change.shape:
            self._noise = np.zeros_like(change)
        least = min(_LEAST_CHANGE + _GRAIN_FACTOR * float(change.mean()), 2 * _LEAST_CHANGE)
        threshold = (self._noise * _NOISE_FACTOR).clip(least, _MOST_NOISE)
        cv2.accumulateWeighted(np.minimum(change, threshold), self._noise, _NOISE_RATE)
        return bool((change > threshold).any())

    def _stir(self, now: float) -> None:
        """Stays awake for as long again as the motion has lasted, so that a keyframe or a clock's tick costs little."""
        if now - self._moved_at > _BREAK_SECONDS:
            self._moving_since = now
        self._moved_at = now
        self._awake_until = max(self._awake_until, now + min(now - self._moving_since, _SETTLING_SECONDS))

    def _rested(self, now: float) -> bool:
        waited = now - self._passed_at
        return waited >= _REST_SECONDS[self._skipped + 1 < _REST_FRAMES]


def _cells(rgb: np.ndarray) -> np.ndarray:
    height, width = rgb.shape[:2]
    return cv2.resize(rgb, (width // _CELL, height // _CELL), interpolation=cv2.INTER_AREA)
