"""What is kept of a frame for a click that comes later, and how the picture has moved since."""

import math
from collections import deque
from dataclasses import dataclass, field

import cv2
import numpy as np

from ..frames import Region
from ..models.encoder import MULTIPLE
from ..tracking.boxes import reframed, whole

_ID_PIXELS = 20_000  # About as many of a frame's ids are kept.
_TRAIL = 600  # Frames over which a click can be carried to the present.


@dataclass(eq=False)
class Moment:
    """Nothing changes it once its step is over, so any thread may read it."""

    frame: np.ndarray  # As the agent saw it.
    thumbnail: np.ndarray  # As the appearance network did, with the padding.
    travel: np.ndarray  # The flow on the appearance grid, in cells, as 2×h×w.
    ignored: tuple[Region, ...]  # The regions that are hidden in it.
    ids: np.ndarray = field(default_factory=lambda: np.zeros((1, 1), np.int32))  # `instances`, thinned out.
    token: object = field(default_factory=object)

    @property
    def size(self) -> tuple[int, int]:
        """The frame's height and width."""
        return self.frame.shape[0], self.frame.shape[1]

    @property
    def padded(self) -> tuple[int, int]:
        height, width = (side + -side % MULTIPLE for side in self.size)
        return height, width

    @property
    def grid(self) -> tuple[int, int]:
        return self.thumbnail.shape[1] // 2, self.thumbnail.shape[2] // 2

    @property
    def nbytes(self) -> int:
        return self.frame.nbytes + self.thumbnail.nbytes + self.travel.nbytes + self.ids.nbytes

    def keep_ids(self, instances: np.ndarray) -> None:
        step = math.ceil(math.sqrt(instances.size / _ID_PIXELS))
        self.ids = instances[step // 2 :: step, step // 2 :: step].copy()

    def instances(self) -> np.ndarray:
        return cv2.resize(self.ids, self.size[::-1], interpolation=cv2.INTER_NEAREST)

    def on_grid(self, mask: np.ndarray) -> np.ndarray:
        """The share of each cell of the appearance grid that a mask of the frame, at any resolution, covers."""
        below, right = (
            round(n * (full / side - 1)) for n, full, side in zip(mask.shape, self.padded, self.size, strict=True)
        )
        padded = cv2.copyMakeBorder(mask.astype(np.float32), 0, below, 0, right, cv2.BORDER_CONSTANT)
        return cv2.resize(padded, self.grid[::-1], interpolation=cv2.INTER_AREA)

    def off_grid(self, cells: np.ndarray) -> np.ndarray:
        """A map of the appearance grid, with any channels last, at the frame's size."""
        return cv2.resize(cells, self.padded[::-1])[: self.size[0], : self.size[1]]


class Trail:
    """The flow of the frames since the last cut, on the appearance grid."""

    def __init__(self) -> None:
        self._steps: deque[tuple[object, np.ndarray]] = deque(maxlen=_TRAIL)

    def cut(self) -> None:
        self._steps.clear()

    def add(self, moment: Moment) -> None:
        self._steps.append((moment.token, moment.travel))

    def carry(self, mask: np.ndarray, moment: Moment) -> np.ndarray | None:
        """A mask of that frame, moved on as a whole to the newest one. None if the two are not connected."""
        tokens = [token for token, _ in self._steps]
        if moment.token not in tokens:
            return None
        if not (later := list(self._steps)[tokens.index(moment.token) + 1 :]):
            return mask
        share = moment.on_grid(mask)
        cells, limits = np.argwhere(share >= 0.9 * share.max())[:, ::-1], np.array(moment.grid[::-1]) - 1
        shift, step = np.zeros((2, 2))
        for _, travel in later:
            columns, rows = np.rint(cells + shift + step).astype(int).clip(0, limits).T
            step = np.median(travel[:, rows, columns], 1)
            shift = shift + step
        pixels = np.rint(shift * np.divide(moment.padded, moment.grid)[::-1]).astype(int).tolist()
        return reframed(mask, whole(mask).shifted(*pixels), whole(mask))
