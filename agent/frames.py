"""Checking a caller's frame, and hiding the regions that are to be ignored."""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

SMALLEST = 64  # Pixels on a side.
GREY = 128  # What stands in an ignored region.
MAX_REGIONS = 64

Region = tuple[float, float, float, float]  # Left, top, right and bottom, as fractions of the frame.


def checked_frame(rgb: np.ndarray) -> np.ndarray:
    """A copy, so that the caller may reuse its buffer."""
    if not isinstance(rgb, np.ndarray):
        raise ValueError(f"expected an H×W×3 uint8 NumPy array, got {type(rgb).__name__}")
    if rgb.dtype != np.uint8 or rgb.ndim != 3 or rgb.shape[2] != 3:
        raise ValueError(f"expected an H×W×3 uint8 RGB frame, got shape {rgb.shape} and type {rgb.dtype}")
    if min(rgb.shape[:2]) < SMALLEST:
        raise ValueError(f"expected a frame of at least {SMALLEST}×{SMALLEST}, got {rgb.shape[1]}×{rgb.shape[0]}")
    return np.array(rgb, order="C")


def checked_regions(regions: Iterable[Sequence[float]]) -> tuple[Region, ...]:
    try:
        checked = tuple((float(x0), float(y0), float(x1), float(y1)) for x0, y0, x1, y1 in regions)
    except (TypeError, ValueError):
        raise ValueError(f"expected regions as (x0, y0, x1, y1), got {regions!r}") from None
    if len(checked) > MAX_REGIONS:
        raise ValueError(f"expected at most {MAX_REGIONS} regions, got {len(checked)}")
    for x0, y0, x1, y1 in checked:
        if not (0 <= x0 < x1 <= 1 and 0 <= y0 < y1 <= 1):
            raise ValueError(f"expected 0 ≤ x0 < x1 ≤ 1 and 0 ≤ y0 < y1 ≤ 1, got {(x0, y0, x1, y1)}")
    return checked


def newly_ignored(regions: Iterable[Region], before: Sequence[Region]) -> list[Region]:
    """Those that lie within none of the regions `before`."""

    def within(inner: Region, outer: Region) -> bool:
        return outer[0] <= inner[0] and outer[1] <= inner[1] and inner[2] <= outer[2] and inner[3] <= outer[3]

    return [region for region in regions if not any(within(region, other) for other in before)]


def region_slices(regions: Iterable[Region], height: int, width: int) -> Iterator[tuple[slice, slice]]:
    for x0, y0, x1, y1 in regions:
        yield np.s_[int(y0 * height) : math.ceil(y1 * height), int(x0 * width) : math.ceil(x1 * width)]


def hidden(frame: np.ndarray, ignored: Sequence[Region]) -> np.ndarray:
    """What the networks see: ignored regions in flat grey."""
    visible = frame.copy() if ignored else frame
    for region in region_slices(ignored, *frame.shape[:2]):
        visible[region] = GREY
    return visible
