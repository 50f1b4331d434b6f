"""What says, in a thing's window, which cells are the thing. Each cue is a map of log-odds."""

from collections import deque
from typing import NamedTuple

import cv2
import numpy as np

from .eyes import Eyes

CROP, GRID = 160, 80  # Pixels and cells on a window's side.
_SHARPNESS = 35  # Of the vote among remembered cells, per unit of cosine.
_FORGETTING = 0.02  # Per lesson.
_BINS = 16
_SAME_COLOUR = 10  # In Lab's 8-bit units.


class Glance(NamedTuple):
    """A window as the cues see it. Without a trunk it has colours alone."""

    lab: np.ndarray  # GRID×GRID×3 float32
    bins: np.ndarray  # Of its colours.
    coarse: np.ndarray | None  # Unit vectors for each 4 × 4 cells, in rows.


def resized(field: np.ndarray, side: int) -> np.ndarray:
    return cv2.resize(field, (side, side), interpolation=cv2.INTER_AREA if side < len(field) else cv2.INTER_LINEAR)


def _unit(field: np.ndarray) -> np.ndarray:
    return field / (np.sqrt(np.einsum("...c,...c->...", field, field))[..., None] + 1e-6)


def _doubled(field: np.ndarray) -> np.ndarray:
    """The trunk centres each coarser cell on an even finer one."""
    finer = np.repeat(np.repeat(field, 2, 0), 2, 1)
    finer[1:-1:2] = (finer[:-2:2] + finer[2::2]) / 2
    finer[:, 1:-1:2] = (finer[:, :-2:2] + finer[:, 2::2]) / 2
    return finer


def glance_at(crop: np.ndarray, eyes: Eyes) -> Glance:
    colours = cv2.cvtColor(resized(crop, GRID), cv2.COLOR_RGB2Lab)
    lab = colours.astype(np.float32)
    levels = ((lab - np.float32([0, 96, 96])) * np.float32([1 / 16, 1 / 4, 1 / 4])).clip(0, _BINS - 1).astype(np.intp)
    bins = (levels[..., 0] * _BINS + levels[..., 1]) * _BINS + levels[..., 2]
    # Moved by half a cell of stride 8, whose centres then lie where `resized` expects them.
    if not (maps := eyes.maps(cv2.copyMakeBorder(crop[3:, 3:], 0, 3, 0, 3, cv2.BORDER_REPLICATE))):
        return Glance(lab, bins, None)
    at8, at16 = map(_unit, maps)
    cells = np.concatenate([at8, _doubled(at16), resized(lab - 128, len(at8)) / np.float32([192, 64, 64])], 2)
    return Glance(lab, bins, _unit(cells).reshape(-1, cells.shape[2]))


def _log_odds(share: np.ndarray, least: float = 0.02) -> np.ndarray:
    return np.log((share + least) / (1 - share + least))


def _histogram_odds(inside: np.ndarray, outside: np.ndarray) -> np.ndarray:
    return np.log((inside + 1e-4) / (outside + 1e-4)).clip(-3, 3).astype(np.float32)


def _histograms(bins: np.ndarray, share: np.ndarray, count: int) -> np.ndarray:
    found = np.stack([np.bincount(bins.ravel(), weight.ravel(), count) for weight in (share, 1 - share)])
    return found / (found.sum(1, keepdims=True) + 1e-6)


def motion_odds(flow: np.ndarray, share: np.ndarray) -> np.ndarray:
    """Whether a cell moves more like the thing or like what is around it."""
    centre = np.float32(cv2.mean(flow)[:2])
    spread = float(np.abs(flow - centre).mean()) + 0.3
    levels = ((flow - centre) * (1.5 / spread) + _BINS / 2).clip(0, _BINS - 1).astype(np.intp)
    bins = levels[..., 0] * _BINS + levels[..., 1]
    return _histogram_odds(*_histograms(bins, share, _BINS**2))[bins]


def _alike(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    gap = cv2.subtract(one, other)
    return cv2.exp(cv2.transform(gap * gap, np.full((1, 3), -0.5 / _SAME_COLOUR**2, np.float32)))


def smoothed(odds: np.ndarray, lab: np.ndarray) -> np.ndarray:
    """Each cell's mean with those of its neighbours that have its colour."""
    total, weight = odds.copy(), np.ones_like(odds)
    for down, right in ((0, 1), (1, 0), (1, 1), (1, -1)):
        here = np.s_[: GRID - down, max(-right, 0) : GRID - max(right, 0)]
        there = np.s_[down:, max(right, 0) : GRID - max(-right, 0)]
        alike = _alike(lab[here], lab[there])
        for one, other in ((here, there), (there, here)):
            total[one] += alike * odds[other]
            weight[one] += alike
    return total / weight


class Look:
    """What a thing and its surroundings look like: in the user's outline, and in the latest mended ones."""

    def __init__(self, glance: Glance, share: np.ndarray) -> None:
        self._first = self._entry(glance, share)
        self._keys: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=2)
        self._first_colours = self._colours = _histograms(glance.bins, share, _BINS**3)

    @staticmethod
    def _entry(glance: Glance, share: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.zeros((0, 0)) if glance.coarse is None else glance.coarse, resized(share, GRID // 4).ravel()

    def learn(self, glance: Glance, share: np.ndarray, *, mended: bool) -> None:
        """Its own outlines teach it little, or a spill would teach itself."""
        rate = 0.5 if mended else _FORGETTING
        self._colours = self._colours + rate * (_histograms(glance.bins, share, _BINS**3) - self._colours)
        if mended:
            self._keys.append(self._entry(glance, share))

    def colour_odds(self, glance: Glance) -> np.ndarray:
        return _histogram_odds(*(0.7 * self._colours + 0.3 * self._first_colours))[glance.bins]

    def vote_odds(self, glance: Glance) -> np.ndarray:
        """By the remembered cells that are most like each."""
        if glance.coarse is None:
            return np.zeros((GRID, GRID), np.float32)
        cells, shares = map(np.concatenate, zip(self._first, *self._keys, strict=True))
        votes = cv2.exp((glance.coarse * _SHARPNESS) @ cells.T - _SHARPNESS) @ np.stack(
            [shares, np.ones_like(shares)], 1
        )
        return resized(_log_odds(votes[:, 0] / votes[:, 1]).reshape(GRID // 4, -1), GRID)

    def likeness(self, glance: Glance, share: np.ndarray) -> float:
        """From 0 to 1: how far a region has the colours that the thing has had, and its features."""
        inside = _histograms(glance.bins, share, _BINS**3)[0].reshape(4, 4, 8, 2, 8, 2).sum((1, 3, 5))
        known = (h[0].reshape(4, 4, 8, 2, 8, 2).sum((1, 3, 5)) for h in (self._first_colours, self._colours))
        colours = max(float(np.sqrt(inside * histogram).sum()) for histogram in known)
        if glance.coarse is None:
            return colours**2
        mean = _unit(resized(share, GRID // 4).ravel() @ glance.coarse)
        return colours * max(float(mean @ _unit(shares @ cells)) for cells, shares in (self._first, *self._keys))
