"""Tells from the frames alone whether the lens is covered, blinded or turned away.

The view is cut into cells, and each is compared with its own past by normalised correlation, which a change of light
leaves alone. The view is lost when hardly any cell whose detail had held steady still matches, unless much of the
rest is as plain and as bright as before.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from ownflow.agent.frames import region_slices

from .observation import Observation

_ROWS, _COLUMNS, _CELL = 6, 8, 8
_INTERVAL = 0.2  # Seconds between looks.
_MEMORY = 5.0  # The time constant of the remembered view, in seconds.
_DETAIL = 1.5  # Grey levels. A cell with less is plain.
_SAME_LEVEL = 8  # Grey levels by which a plain cell may change and be the same.
_STEADY = 0.5  # The share of recent looks in which a cell must have matched to count. It takes 3.5 s to get there.
_DETAILED = 0.2  # With a smaller share of steady cells, only darkness and glare can be told.
_LOST, _FOUND = 0.15, 0.4  # Shares of the steady cells that match.
_PLAIN = 0.4  # The share of all cells that, by staying plain and as bright, shows that the view is the same.
_SETTLED = 30.0  # Seconds after which a camera that was turned counts as pointing somewhere new.
_DARK, _BRIGHT, _GLARE = 24, 216, 250  # Grey levels.
_TURNED = "turned away"


class _Look(NamedTuple):
    """Of each cell that is not ignored."""

    cells: np.ndarray  # Its fine detail, as one row.
    levels: np.ndarray  # Its brightness.

    @property
    def detail(self) -> np.ndarray:
        return np.sqrt(np.square(self.cells).mean(1))


class Lens:
    def __init__(self) -> None:
        self.trouble: str | None = None
        self._layout: object = None
        self._looked, self._turned = -math.inf, 0.0

    def update(self, seen: Observation) -> None:
        now, elapsed = seen.frame.time, seen.frame.time - self._looked
        if elapsed < _INTERVAL or seen.frame.damaged:
            return
        self._looked, look, layout = now, _look(seen), (seen.size, tuple(seen.ignored))
        if layout != self._layout or not len(look.levels):
            self._layout = layout
            self._adopt(look)
            return
        # Infrared light can swap bright and dark, so either sign matches.
        agreement, detail = (look.cells * self._view.cells).mean(1), look.detail
        matches = (np.abs(agreement) > 0.5 * detail * self._view.detail) & (detail > _DETAIL / 6)
        self.trouble = self._judge(look, matches)
        self._turned = self._turned + elapsed if self.trouble == _TURNED else 0.0
        if self._turned > _SETTLED:
            self._adopt(look)
        elif not self.trouble:
            self._learn(look, matches, np.sign(agreement), min(elapsed / _MEMORY, 0.5))

    def _adopt(self, look: _Look) -> None:
        self._view, self._steadiness = look, np.zeros_like(look.levels)
        self._turned, self.trouble = 0.0, None

    def _judge(self, look: _Look, matches: np.ndarray) -> str | None:
        detail, known = look.detail, self._view.detail
        brightness, before = look.levels.mean(), self._view.levels.mean()
        if np.median(look.levels) > _GLARE and brightness > _BRIGHT > before:
            return "blinded"
        steady = (known > _DETAIL) & (self._steadiness > _STEADY)
        if steady.mean() < _DETAILED:
            return "in the dark" if brightness < min(_DARK, before / 4) and detail.max() < _DETAIL else None
        same = (np.maximum(detail, known) <= _DETAIL) & (np.abs(look.levels - self._view.levels) < _SAME_LEVEL)
        if matches[steady].mean() >= (_FOUND if self.trouble else _LOST) or same.mean() >= _PLAIN:
            return None
        if np.median(detail[steady] / known[steady]) > 0.25:
            return _TURNED
        return "in the dark" if brightness < _DARK else "blinded" if brightness > _BRIGHT else "covered"

    def _learn(self, look: _Look, matches: np.ndarray, signs: np.ndarray, rate: float) -> None:
        """What passes in front of a steady cell is left out, and a cell that has stopped matching starts anew."""
        cells, levels = self._view
        self._steadiness += (matches - self._steadiness) * rate
        cells += (look.cells * signs[:, None] - cells) * (rate * matches[:, None])
        levels += (look.levels - levels) * rate
        new = ~matches & (self._steadiness < _STEADY / 2)
        cells[new], self._steadiness[new] = look.cells[new], 0


def _look(seen: Observation) -> _Look:
    grey = cv2.cvtColor(seen.frame.rgb, cv2.COLOR_RGB2GRAY)
    small = cv2.resize(grey, (_COLUMNS * _CELL, _ROWS * _CELL), interpolation=cv2.INTER_AREA).astype(np.float32)
    hidden = np.zeros(small.shape, bool)
    for region in region_slices(seen.ignored, *small.shape):
        hidden[region] = True
    small[hidden] = 0 if hidden.all() else small[~hidden].mean()
    fine, shown = small - cv2.GaussianBlur(small, (0, 0), 1.5), ~_cells(hidden).any(1)
    return _Look(_cells(fine)[shown], _cells(small)[shown].mean(1))


def _cells(picture: np.ndarray) -> np.ndarray:
    return picture.reshape(_ROWS, _CELL, _COLUMNS, _CELL).swapaxes(1, 2).reshape(_ROWS * _COLUMNS, -1)
