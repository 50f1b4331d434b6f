"""What the things that move here look like."""

import cv2
import numpy as np

from .light import brightness
from .movement import COLUMNS, ROWS, on_grid

WIDTHS = {"trunk": 40, "edges": 38}  # Of each kind of descriptor.

_PROTOTYPES = 384
_EXPOSURE = 80  # The grey level to which a picture is scaled, so that dawn does not sharpen every edge.
_OFFERED = 32  # Cells of one frame.


def trunk_descriptors(general: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """The trunk's features at the chosen cells of the grid, with their lengths, which follow contrast, evened out."""
    features = cv2.resize(general, (COLUMNS, ROWS))[cells]
    return features / (np.linalg.norm(features, axis=1, keepdims=True) + 1e-6) ** 0.5


def edge_descriptors(picture: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """With no trunk: the edges in four directions in each chosen cell and its eight neighbours, and its hue."""
    picture = cv2.convertScaleAbs(picture, alpha=_EXPOSURE / (brightness(picture) + 1))
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
    across, down = cv2.Sobel(grey, cv2.CV_32F, 1, 0, ksize=1), cv2.Sobel(grey, cv2.CV_32F, 0, 1, ksize=1)
    edges = np.sqrt(on_grid(np.abs(cv2.merge([across, down, 0.7 * (across + down), 0.7 * (across - down)]))))
    edges = cv2.copyMakeBorder(edges, 1, 1, 1, 1, cv2.BORDER_REPLICATE)
    around = np.lib.stride_tricks.sliding_window_view(edges, (3, 3), (0, 1))[cells].reshape(-1, 36)
    return np.hstack([around, 0.1 * np.diff(on_grid(picture)[cells].astype(np.float32))])


class Looks:
    """Online k-means of moving cells' descriptors, seeded from all the spells that are remembered."""

    def __init__(self, width: int) -> None:
        self.prototypes = np.zeros((_PROTOTYPES, width), np.float32)
        self.members = np.zeros(_PROTOTYPES)
        self.spells = np.zeros(())
        self._rng = np.random.default_rng(0)

    def residuals(self, descriptors: np.ndarray) -> np.ndarray:
        """What each descriptor has that the nearest prototype lacks."""
        if not self.spells:
            return np.zeros_like(descriptors)
        return descriptors - self.prototypes[self._nearest(descriptors)]

    def _nearest(self, descriptors: np.ndarray) -> np.ndarray:
        closeness = descriptors @ self.prototypes.T - np.einsum("ij,ij->i", self.prototypes, self.prototypes) / 2
        return closeness.argmax(1)

    def offer(self, descriptors: np.ndarray, distances: np.ndarray) -> np.ndarray:
        """A few of a frame's descriptors. Those far from every prototype are likelier, as in k-means++."""
        odds = np.square(distances, dtype=float) + 1e-9
        return self._rng.choice(descriptors, min(len(odds), _OFFERED), replace=False, p=odds / odds.sum())

    def learn(self, offered: np.ndarray, keep: float) -> None:
        self.spells[...] = keep * self.spells + 1
        count = min(int(_PROTOTYPES / self.spells + self._rng.random()), _PROTOTYPES)
        seeds = self._rng.permutation(_PROTOTYPES)[:count]
        self.prototypes[seeds] = np.resize(self._rng.permutation(offered), (count, offered.shape[1]))
        self.members[seeds] = 0
        nearest = self._nearest(offered)
        self.members[...] = keep * self.members + np.bincount(nearest, minlength=_PROTOTYPES)
        np.add.at(self.prototypes, nearest, (offered - self.prototypes[nearest]) / self.members[nearest, None])
