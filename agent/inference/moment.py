"""What is kept of a frame for a click that comes later."""

from dataclasses import dataclass

import numpy as np

from ..frames import Region
from ..tracking.regions import Mover, find_movers
from ..tracking.tracker import Followed
from .digest import Maps


@dataclass(eq=False)
class Moment:
    """The little that teaching needs of a frame, so that a click can arrive after newer frames have."""

    size: tuple[int, int]  # The frame's height and width.
    padded: tuple[int, int]  # Those that `thumbnail` and `maps` cover.
    thumbnail: np.ndarray
    maps: Maps
    camera_speed: float
    ignored: tuple[Region, ...]  # The regions that are hidden in it.
    followed: Followed | None = None  # Set once the frame has been learned from.

    def movers(self) -> list[Mover]:
        return find_movers(self.maps.drift, self.maps.stir, self.maps.ground, self.camera_speed)

    def colours(self) -> np.ndarray:
        """3×h×w int16: each cell's mean."""
        rows = self.thumbnail[:, ::2].astype(np.int16) + self.thumbnail[:, 1::2]
        return (rows[..., ::2] + rows[..., 1::2]) >> 2
