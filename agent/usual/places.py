"""How often, how fast and which way things move at each place."""

import math

import cv2
import numpy as np

from .movement import COLUMNS, ROWS, Movement

_SHAPE = ROWS // 2, COLUMNS // 2
_PLACE = (np.arange(ROWS)[:, None] // 2) * _SHAPE[1] + np.arange(COLUMNS) // 2
_SLOWEST, _PER_OCTAVE, _SPEEDS, _HEADINGS = 2.0**-12, 4, 64, 12
_BINS = _SPEEDS + _HEADINGS + 1  # The last counts any motion.
_VISIT = 0.4  # Seconds of one cell's motion that make a whole visit to a bin.
_TOP = 0.8  # The quantile that is called the top speed.
_RESTED = 15.0  # Spells of motion that a long stillness is worth, in knowing where things do not go.
_FEW = 5.0  # Visits that are half trusted.


def _novelty(visits: np.ndarray, chances: np.ndarray | float) -> np.ndarray:
    """Near 1 for what never came in many chances. Flow errors fill every bin in time, so a rare share is never."""
    few = 0.5 + 0.003 * chances
    return few / (few + visits) * chances / (chances + _FEW)


def _top_bin(speeds: np.ndarray) -> np.ndarray:
    """A high quantile of histograms along the last axis, in bins."""
    below = np.cumsum(speeds, -1)
    return np.clip((_TOP * below[..., -1:] - below + speeds) / (speeds + 1e-9), 0, 1).sum(-1)


class Places:
    """Counts visits. A spell adds at most one to a bin, so that a crowd or a loiterer is no more than a passer-by."""

    def __init__(self) -> None:
        self.visits = np.zeros((*_SHAPE, _BINS))
        self.spells = np.zeros(())
        self.summarise()

    def judge(self, movement: Movement) -> tuple[np.ndarray, np.ndarray]:
        """For each moving cell: its speed over the usual top speed, and how new its heading and its place are.

        Also the bins that it would be counted in.
        """
        moving = movement.moving
        speed, (across, down) = movement.speed[moving], movement.velocity[moving].T
        heading = np.rint(np.arctan2(down, across) * (_HEADINGS / math.tau)).astype(int) % _HEADINGS
        pace = np.clip(np.log2(speed / _SLOWEST) * _PER_OCTAVE, 0, _SPEEDS - 1).astype(int)
        evidence = np.stack([speed * self._slowness[moving], self._headings[moving, heading], self._empty[moving]], 1)
        first = _PLACE[moving] * _BINS
        return evidence, np.concatenate([first + pace, first + _SPEEDS + heading, first + _BINS - 1])

    def learn(self, bins: np.ndarray, seconds: np.ndarray, keep: float) -> None:
        """Adds a spell, in which each of `bins` was met for so many `seconds`."""
        met = np.bincount(bins, seconds, self.visits.size).reshape(self.visits.shape)
        self.visits *= keep
        self.visits += np.minimum(met / _VISIT, 1)
        self.spells[...] = keep * self.spells + 1
        self.summarise()

    def rest(self, share: float) -> None:
        """A scene that has been watched for long, up to a `share` of 1, is empty wherever nothing has moved."""
        if (spells := _RESTED * share) > self.spells:
            self.spells[...] = spells
            self.summarise()

    def summarise(self) -> None:
        """Makes the tables that frames are judged by."""
        visits = self.visits.astype(np.float32)
        near = cv2.GaussianBlur(visits, (0, 0), 1)
        speeds, headings, visited = near[..., :_SPEEDS], near[..., _SPEEDS:-1], near[..., -1]
        # Where little has been seen, the speeds of the whole picture stand in.
        trust = visited / (visited + _FEW)
        top = trust * _top_bin(speeds) + (1 - trust) * _top_bin(speeds.sum((0, 1)))
        self._slowness = _enlarged(2 ** (-top / _PER_OCTAVE) / _SLOWEST * visited.any())
        alike = headings + sum(np.roll(headings, turn, -1) for turn in (-1, 1))
        self._headings = _enlarged(_novelty(alike, visited[..., None]))
        self._empty = _enlarged(_novelty(2 * visited, float(self.spells)))


def _enlarged(table: np.ndarray) -> np.ndarray:
    return cv2.resize(table, (COLUMNS, ROWS))
