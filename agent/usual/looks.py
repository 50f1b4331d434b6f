"""What the things that move here look like."""

import cv2
import numpy as np

from .movement import COLUMNS, ROWS, on_grid

LIGHTS = ("colour", "grey", "dark")  # Grey is what a camera gives under infrared.
WIDTHS = {"trunk": 152, "edges": 38}  # Of each kind of descriptor.

_PROTOTYPES = 384
_OFFERED = 32  # Cells of one frame.


def light(frame: np.ndarray) -> str:
    pixels = frame[:: frame.shape[0] // 12, :: frame.shape[1] // 16].astype(np.float32)
    return "dark" if pixels.mean() < 50 else "grey" if np.abs(np.diff(pixels)).mean() < 1 else "colour"


def trunk_descriptors(general: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """The trunk's features at the chosen cells of the grid."""
    rows, columns = np.nonzero(cells)
    return general[(2 * rows + 1) * len(general) // (2 * ROWS), (2 * columns + 1) * general.shape[1] // (2 * COLUMNS)]


def edge_descriptors(frame: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """With no trunk: the edges in four directions in each chosen cell and its eight neighbours, and its hue."""
    small = cv2.resize(frame, (4 * COLUMNS, 4 * ROWS), interpolation=cv2.INTER_AREA)
    grey = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)
    across, down = cv2.Sobel(grey, cv2.CV_32F, 1, 0, ksize=1), cv2.Sobel(grey, cv2.CV_32F, 0, 1, ksize=1)
    edges = np.sqrt(on_grid(np.abs(cv2.merge([across, down, 0.7 * (across + down), 0.7 * (across - down)]))))
    edges = cv2.copyMakeBorder(edges, 1, 1, 1, 1, cv2.BORDER_REPLICATE)
    around = np.lib.stride_tricks.sliding_window_view(edges, (3, 3), (0, 1))[cells].reshape(-1, 36)
    return np.hstack([around, 0.1 * np.diff(on_grid(small)[cells].astype(np.float32))])


class Looks:
    """A sample of moving cells' descriptors, drawn evenly from all the spells that are remembered."""

    def __init__(self, width: int) -> None:
        self.prototypes = np.zeros((_PROTOTYPES, width), np.float32)
        self.spells = np.zeros(())
        self._rng = np.random.default_rng(0)

    def residuals(self, descriptors: np.ndarray) -> np.ndarray:
        """What each descriptor has that the nearest prototype lacks."""
        if not self.spells:
            return np.zeros_like(descriptors)
        closeness = descriptors @ self.prototypes.T - np.einsum("ij,ij->i", self.prototypes, self.prototypes) / 2
        return descriptors - self.prototypes[closeness.argmax(1)]

    def offer(self, descriptors: np.ndarray, distances: np.ndarray) -> np.ndarray:
        """A few of a frame's descriptors. Those far from every prototype are likelier, as in k-means++."""
        odds = np.square(distances, dtype=float) + 1e-9
        return self._rng.choice(descriptors, min(len(odds), _OFFERED), replace=False, p=odds / odds.sum())

    def learn(self, offered: np.ndarray, keep: float) -> None:
        self.spells[...] = keep * self.spells + 1
        count = min(int(_PROTOTYPES * 2 / (self.spells + 1) + self._rng.random()), _PROTOTYPES)
        self.prototypes[self._rng.permutation(_PROTOTYPES)[:count]] = np.resize(
            self._rng.permutation(offered), (count, offered.shape[1])
        )
