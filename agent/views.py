"""Views: whole frames at the appearance network's scale with their movers, from which things are learned.

A record holds two `pictures` (now, before), the `travel` between them, the `movers` with their `tracks` and
`names`, where those masks are `known`, and the interaction `history`. A name is a label's index, UNNAMED or
BACKGROUND.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .checkpoint import Arrays
from .regions import MOVERS

UNNAMED, BACKGROUND = 0, -1
NO_TRACK = 0
WINDOW = 56  # Cells on a side of the part of a view that one step learns from.
SHIFT = 10  # Cells by which the windows of two consecutive pictures may differ.


class View(NamedTuple):
    """A window on a record."""

    pictures: Tensor
    light: Tensor  # A gain for each picture and colour, so that features come to ignore the light.
    movers: Tensor
    known: Tensor
    history: Tensor
    names: Tensor
    witnessed: Tensor  # 0 for a clicked frame, whose history is not known.
    travel: Tensor


def layout(rows: int, columns: int) -> dict[str, tuple[str, tuple[int, ...]]]:
    masks = {name: ("uint8", (n, rows, columns)) for name, n in (("movers", MOVERS), ("known", 1), ("history", 3))}
    return masks | {
        "pictures": ("uint8", (2, 3, 2 * rows, 2 * columns)),
        "travel": ("float16", (2, rows, columns)),
        "names": ("int16", (MOVERS,)),
        "tracks": ("int64", (MOVERS,)),
    }


def make_view(
    pictures: np.ndarray,
    movers: np.ndarray,
    *,
    names: np.ndarray | int = UNNAMED,
    tracks: np.ndarray | int = NO_TRACK,
    travel: np.ndarray | float = 0,
    history: np.ndarray | float = 0,
    known: np.ndarray | float = 1,
) -> Arrays:
    """`pictures` is uint8, and the masks run from 0 to 1."""
    masks = {"movers": movers, "known": known, "history": history}
    values: dict[str, np.ndarray | float] = {name: np.rint(np.multiply(mask, 255.0)) for name, mask in masks.items()}
    values |= {"pictures": pictures, "travel": travel, "names": names, "tracks": tracks}
    shapes = layout(*movers.shape[1:]).items()
    return {name: np.broadcast_to(values[name], shape).astype(dtype, order="C") for name, (dtype, shape) in shapes}


def _corner(movers: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Of a window that holds a random cell of the movers."""
    cells, size = np.argwhere(movers.any(0)), np.array(movers.shape[1:])
    focus = cells[rng.integers(len(cells))] if len(cells) else size // 2
    low, high = np.minimum(size - WINDOW, 0) - 4, np.maximum(size - WINDOW, 0) + 4
    return rng.integers(np.clip(focus + 10 - WINDOW, low, high), np.clip(focus - 10, low, high), endpoint=True)


def _window(array: np.ndarray, corner: np.ndarray, scale: int = 1) -> np.ndarray:
    """Beyond the frame, the border repeats."""
    for axis, start in zip((-2, -1), corner * scale, strict=True):
        array = array.take(np.arange(start, start + WINDOW * scale), axis, mode="clip")
    return array


def open_view(record: Arrays, rng: np.random.Generator, *, witnessed: bool = True) -> View:
    """The two pictures' windows differ, so that no feature can be conjugate by coding its own position."""
    corner, shift = _corner(record["movers"], rng), rng.integers(-SHIFT, SHIFT, 2, endpoint=True)
    now, before = record["pictures"]
    pictures = np.stack([_window(now, corner, 2), _window(before, corner + shift, 2)])
    light = np.exp(rng.normal(0, 0.08, (2, 1, 1, 1)) + rng.normal(0, 0.02, (2, 3, 1, 1))).astype(np.float32)
    cells = corner[:, None] + np.arange(WINDOW)
    rows, columns = (cells >= 0) & (cells < np.array(record["known"].shape[1:])[:, None])
    masks = (_window(record[name], corner)[None] * (rows[:, None] & columns) for name in ("movers", "known", "history"))
    travel = _window(record["travel"], corner)[None] + shift[::-1, None, None].astype(np.float32)
    names, flag = record["names"].astype(np.int64), np.array(witnessed, np.float32)
    return View(*map(torch.from_numpy, (pictures, light, *masks, names, flag, travel)))
