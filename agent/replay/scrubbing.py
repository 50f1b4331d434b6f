"""Taking regions of the frame out of views that were remembered before those were ignored."""

import math
from collections.abc import Iterable

from ..checkpoint import Arrays
from ..frames import GREY, SMALLEST, Region
from ..models.encoder import MULTIPLE

_REACH = 4  # Pixels: how far halving and resizing a frame can carry a pixel's colour, besides half a cell.


def _cells(start: float, end: float, side: int, cells: int) -> tuple[int, int]:
    """All that can show anything of this span of a frame's side. The grid also covers the padding after the frame."""
    if side > 0:
        padded = side + -side % MULTIPLE
        start, end, reach = start * side / padded, 1 if end > 1 - 1 / side else end * side / padded, _REACH / padded
    else:
        start, reach = start * (SMALLEST + 1) / (SMALLEST + MULTIPLE), _REACH / SMALLEST
    return max(math.floor((start - reach) * cells - 0.5), 0), math.ceil((end + reach) * cells + 0.5)


def scrubbed(view: Arrays, regions: Iterable[Region]) -> Arrays:
    """A copy with no picture, outline or motion in these regions."""
    copy = {name: array.copy() for name, array in view.items() if name != "general"}
    (height, width), (rows, columns) = view["size"].tolist(), view["known"].shape[1:]
    for x0, y0, x1, y1 in regions:
        (top, bottom), (left, right) = _cells(y0, y1, height, rows), _cells(x0, x1, width, columns)
        copy["pictures"][..., 2 * top : 2 * bottom, 2 * left : 2 * right] = GREY
        for name in ("movers", "known", "history", "travel"):
            copy[name][:, top:bottom, left:right] = 0
    return copy
