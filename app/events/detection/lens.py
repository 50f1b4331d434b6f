"""Tells from the frames alone whether the lens is covered, blinded or turned away.

The view is cut into cells, and each is compared with its own recent past by normalised correlation, which a change
of light leaves alone. The view is lost when hardly any cell that had detail still matches.
"""

import math

import cv2
import numpy as np

from ownflow.agent.frames import region_slices

from .observation import Observation

_ROWS, _COLUMNS, _CELL = 6, 8, 8
_INTERVAL = 0.2  # Seconds between looks.
_MEMORY = 5.0  # The time constant of the remembered view, in seconds.
_DETAIL = 1.5  # Grey levels. A cell with less is flat.
_DETAILED = 0.2  # A view with a smaller share of detailed cells cannot be judged.
_LOST, _FOUND = 0.15, 0.4  # Shares of the detailed cells that match.
_STEADY = 3.0  # Seconds for which a view must have held, before leaving it counts as turning away.
_SETTLED = 30.0  # Seconds after which a camera that was turned counts as pointing somewhere new.
_DARK, _BRIGHT = 24, 216


class Lens:
    def __init__(self) -> None:
        self.trouble: str | None = None
        self._view: np.ndarray | None = None
        self._layout: object = None
        self._looked = -math.inf
        self._steady_since = self._flat_at = 0.0

    def update(self, seen: Observation) -> None:
        now, elapsed = seen.frame.time, seen.frame.time - self._looked
        if elapsed < _INTERVAL:
            return
        self._looked = now
        cells, brightness = _look(seen)
        layout = seen.size, tuple(seen.ignored)
        if self._view is None or layout != self._layout:
            self._layout = layout
            self._adopt(cells, now)
            return
        detail, known = _detail(cells), _detail(self._view)
        # Infrared light can swap bright and dark, so either sign matches.
        self._view *= np.where((cells * self._view).mean(1, keepdims=True) < -0.5 * (detail * known)[:, None], -1, 1)
        judged = known > _DETAIL
        if judged.any() and judged.mean() >= _DETAILED:
            matches = (cells * self._view).mean(1) > 0.5 * detail * known
            share = (matches & (detail > _DETAIL / 6))[judged].mean()
            if share < (_FOUND if self.trouble else _LOST):
                self._lose(cells, brightness, flat=np.quantile(detail[judged] / known[judged], 0.75) < 0.25, now=now)
                return
        else:
            self._steady_since = now
        self.trouble = None
        self._view += (cells - self._view) * min(elapsed / _MEMORY, 0.5)

    def _lose(self, cells: np.ndarray, brightness: float, *, flat: bool, now: float) -> None:
        if flat:
            self.trouble = "in the dark" if brightness < _DARK else "blinded" if brightness > _BRIGHT else "covered"
            self._flat_at = now
        elif now - self._steady_since < _STEADY or (self.trouble and now - self._flat_at > _SETTLED):
            self._adopt(cells, now)
        else:
            self._flat_at = self._flat_at if self.trouble else now
            self.trouble = "turned away"

    def _adopt(self, cells: np.ndarray, now: float) -> None:
        self._view, self._steady_since, self.trouble = cells, now, None


def _look(seen: Observation) -> tuple[np.ndarray, float]:
    """The fine detail of each cell that is not ignored, one a row, and their mean brightness."""
    grey = cv2.cvtColor(seen.frame.rgb, cv2.COLOR_RGB2GRAY)
    small = cv2.resize(grey, (_COLUMNS * _CELL, _ROWS * _CELL), interpolation=cv2.INTER_AREA).astype(np.float32)
    hidden = np.zeros(small.shape, bool)
    for region in region_slices(seen.ignored, *small.shape):
        hidden[region] = True
    small[hidden] = brightness = float(small[~hidden].mean()) if not hidden.all() else 0.0
    fine = small - cv2.GaussianBlur(small, (0, 0), 1.5)
    return _cells(fine)[~_cells(hidden).any(1)], brightness


def _cells(picture: np.ndarray) -> np.ndarray:
    return picture.reshape(_ROWS, _CELL, _COLUMNS, _CELL).swapaxes(1, 2).reshape(_ROWS * _COLUMNS, -1)


def _detail(cells: np.ndarray) -> np.ndarray:
    return np.sqrt(np.square(cells).mean(1))
