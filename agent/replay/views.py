"""Views: whole frames at the appearance network's scale with their movers, from which things are learned.

A record holds two `pictures` (now, before), the `travel` between them, the `movers` with their `tracks`, their
`names` and which are `moving`, where those masks are `known`, the `history` of a contact if it shows one, and the
frame's `size` (height and width before padding, or zeros if not known). A name is a label's index, UNNAMED or
BACKGROUND. Where there is a trunk it also holds `general` features, which are not saved,
since the picture gives them again.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..checkpoint import Arrays
from ..models.hints import HINTS

MOVERS = 6  # The most that one view records.
NO_TRACK = 0
UNNAMED, BACKGROUND = 0, -1
WINDOW = 48  # Cells on a side of the parts of views that a step learns from.
_LEVELS = 254  # Steps of int8 for each unit of a general feature, which is rarely above a half.
_NOISE = 0.5  # As large as the spread of the hints themselves.
SHIFT = 10  # Cells by which the windows of two consecutive pictures may differ.


class Windows(NamedTuple):
    """A batch of windows on records."""

    pictures: Tensor
    light: Tensor  # A gain for each picture and colour, so that features come to ignore the light.
    movers: Tensor
    known: Tensor
    history: Tensor
    names: Tensor
    moving: Tensor
    witnessed: Tensor  # N×2×1×1: 1 for a view of a contact, and 1 for one of an ordinary frame. A click is neither.
    noise: Tensor  # For `Hints`.
    travel: Tensor | None  # If given, the second window shows the frame before the first's.
    general: Tensor | None  # As `packed`.


def packed(general: np.ndarray) -> np.ndarray:
    return np.rint(general * _LEVELS).clip(-127, 127).astype(np.int8)


def unpacked[T: (Tensor, np.ndarray)](general: T) -> T:
    return general * np.float32(1 / _LEVELS) if isinstance(general, np.ndarray) else general.float() / _LEVELS


def layout(rows: int, columns: int) -> dict[str, tuple[str, tuple[int, ...]]]:
    masks = {name: ("uint8", (n, rows, columns)) for name, n in (("movers", MOVERS), ("known", 1), ("history", 3))}
    return masks | {
        "pictures": ("uint8", (2, 3, 2 * rows, 2 * columns)),
        "travel": ("float16", (2, rows, columns)),
        "names": ("int16", (MOVERS,)),
        "tracks": ("int64", (MOVERS,)),
        "moving": ("bool", (MOVERS,)),
        "size": ("int32", (2,)),
    }


def make_view(
    pictures: np.ndarray,
    movers: np.ndarray,
    *,
    names: np.ndarray | int = UNNAMED,
    tracks: np.ndarray | int = NO_TRACK,
    moving: np.ndarray | bool = True,
    travel: np.ndarray | float = 0,
    history: np.ndarray | float = 0,
    known: np.ndarray | float = 1,
    size: tuple[int, int] = (0, 0),
    general: np.ndarray | None = None,
) -> Arrays:
    """`pictures` is uint8, and the masks run from 0 to 1."""
    masks = {"movers": movers, "known": known, "history": history}
    values: dict[str, np.ndarray | float] = {name: np.rint(np.multiply(mask, 255.0)) for name, mask in masks.items()}
    values |= {"pictures": pictures, "travel": travel, "names": names, "tracks": tracks, "moving": moving}
    values["size"] = np.array(size)
    shapes = layout(*movers.shape[1:]).items()
    view = {name: np.broadcast_to(values[name], shape).astype(dtype, order="C") for name, (dtype, shape) in shapes}
    return view if general is None else view | {"general": general}


def _corner(movers: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Of a window that holds a random cell of one mover: most often the first, which is the largest in motion."""
    present, size = np.flatnonzero(movers.any((1, 2))), np.array(movers.shape[1:])
    focus = size // 2
    if len(present):
        cells = np.flatnonzero(movers[present[0] if rng.random() < 0.4 else present[rng.integers(len(present))]])
        focus = np.array(divmod(cells[rng.integers(len(cells))], size[1]))
    low, high = np.minimum(size - WINDOW, 0) - 4, np.maximum(size - WINDOW, 0) + 4
    return rng.integers(np.clip(focus + 12 - WINDOW, low, high), np.clip(focus - 12, low, high), endpoint=True) & ~1


def _window(array: np.ndarray, corner: np.ndarray, scale: float = 1) -> np.ndarray:
    """Beyond the frame, the border repeats."""
    for axis, start in zip((-2, -1), corner.tolist(), strict=True):
        array = array.take(np.arange(int(start * scale), int((start + WINDOW) * scale)), axis, mode="clip")
    return array


def _open(record: Arrays, corner: np.ndarray) -> list[np.ndarray]:
    cells = corner[:, None] + np.arange(WINDOW)
    rows, columns = (cells >= 0) & (cells < np.array(record["known"].shape[1:])[:, None])
    masks = (_window(record[name], corner) * (rows[:, None] & columns) for name in ("movers", "known", "history"))
    contact = record["history"].any()
    witnessed = np.array([contact, record["travel"].any() and not contact], np.float32)[:, None, None]
    return [
        _window(record["pictures"][0], corner, 2),
        *masks,
        record["names"].astype(np.int64),
        record["moving"],
        witnessed,
    ]


def _general(records: Sequence[Arrays], corners: Sequence[np.ndarray]) -> np.ndarray | None:
    if "general" not in records[0]:
        return None
    return np.stack([_window(record["general"], corner, 0.5) for record, corner in zip(records, corners, strict=True)])


def _batch(windows: list[list[np.ndarray]], rng: np.random.Generator, *optional: np.ndarray | None) -> Windows:
    pictures, *others = (torch.from_numpy(np.stack(part)) for part in zip(*windows, strict=True))
    count = len(windows)
    light = torch.from_numpy(np.exp(rng.normal(0, 0.08, (count, 1, 1, 1)) + rng.normal(0, 0.02, (count, 3, 1, 1))))
    noise = torch.from_numpy(rng.standard_normal((count, HINTS, WINDOW // 2, 1), np.float32) * np.float32(_NOISE))
    return Windows._make(
        [pictures, light.float(), *others, noise, *(x if x is None else torch.from_numpy(x) for x in optional)]
    )


def open_views(records: Sequence[Arrays], rng: np.random.Generator) -> Windows:
    """One window on each record."""
    corners = [_corner(record["movers"], rng) for record in records]
    return _batch(list(map(_open, records, corners)), rng, None, _general(records, corners))


def open_pair(record: Arrays, rng: np.random.Generator) -> Windows:
    """Windows on both pictures of a record. They differ, so that no feature can be conjugate by coding position."""
    corner, shift = _corner(record["movers"], rng), rng.integers(-SHIFT, SHIFT, 2, endpoint=True)
    now = _open(record, corner)
    before = [_window(record["pictures"][1], corner + shift, 2), *map(np.zeros_like, now[1:])]
    travel = _window(record["travel"], corner)[None] + shift[::-1, None, None].astype(np.float32)
    return _batch([now, before], rng, travel, _general([record] * 2, [corner, (corner + shift) & ~1]))
