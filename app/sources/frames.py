"""A picture as a source gives it, the size at which the learner works, and the frame that results."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from time import time as unix_time
from typing import Self

import numpy as np

from ..errors import UserError

Size = tuple[int, int]  # Width, height.

MIN_SIDE = 64
MAX_WORKING_SIDE = 4096
MAX_PIXELS = 8192 * 8192
SIZE_LIMIT = "8192x8192 pixels in area"
DEFAULT_INTERVAL = 1 / 30  # For sources that state no rate.


@dataclass(frozen=True)
class Sizing:
    """The working size: exactly `fixed`, or else the source's shape at no more than about `area` pixels."""

    fixed: Size | None = None
    area: int = 320 * 240

    def __post_init__(self) -> None:
        if self.fixed and not all(MIN_SIDE <= side <= MAX_WORKING_SIDE for side in self.fixed):
            limits, (width, height) = f"{MIN_SIDE} to {MAX_WORKING_SIDE}", self.fixed
            raise UserError(f"each side of the working size must be from {limits}, got {width}x{height}")

    def __call__(self, source: Size) -> Size:
        if self.fixed:
            return self.fixed
        scale = max(min(1, math.sqrt(self.area / math.prod(source))), MIN_SIDE / min(source))
        grain = 1 if scale == 1 else 8
        width, height = (min(grain * round(side * scale / grain), MAX_WORKING_SIDE) for side in source)
        return width, height


@dataclass(frozen=True)
class Frame:
    """What the learner takes: `rgb` is H×W×3 uint8 at the working size. `Picture` explains the rest."""

    rgb: np.ndarray
    source_size: Size
    time: float
    captured_at: float
    cut: bool = False
    damaged: bool = False
    render: Callable[[Size], np.ndarray] | None = field(default=None, repr=False, compare=False)

    def original(self, size: Size | None = None) -> np.ndarray:
        """The same picture at the source's resolution, or at `size`. Any thread may ask, at any later time."""
        return self.render(size or self.source_size) if self.render else self.rgb


@dataclass(frozen=True)
class Picture:
    """Decoded, but not yet converted or shrunk, so one that is dropped costs nothing more."""

    size: Size  # As a player shows it: rotated, with square pixels.
    render: Callable[[Size], np.ndarray]
    time: float  # Seconds on the source's clock, always rising.
    captured_at: float = field(default_factory=unix_time)  # Unix time at which it reached us.
    cut: bool = False  # It does not follow from the picture before.
    damaged: bool = False  # It, or a picture that it was predicted from, lost data.
    recorded: bool = False  # It comes as fast as it is read, so a live reader must pace it.
    skipped: int = 0  # Pictures just before it that were not decoded, to keep up with a camera.

    def frame(self, sizing: Sizing) -> Frame:
        rgb = self.render(sizing(self.size))
        return Frame(rgb, self.size, self.time, self.captured_at, self.cut, self.damaged, self.render)

    def after_cut(self) -> Self:
        return replace(self, cut=True)


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise UserError(f"the picture is too large: the limit is {SIZE_LIMIT}, got {width}x{height}")
