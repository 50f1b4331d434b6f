"""Connected regions on the appearance grid, in NumPy: things that move, and things that look alike."""

from typing import NamedTuple

import numpy as np

MOVERS = 6  # The most that one view records.
_SMALLEST = 8  # Cells.


class Mover(NamedTuple):
    share: np.ndarray  # H×W: how much of each cell it covers.
    extent: np.ndarray  # H×W: the cells that move with it, which may only be its shadow.
    drift: np.ndarray  # Its mean velocity against the camera's.
    speed: float


def components(mask: np.ndarray, across: np.ndarray | bool = True, down: np.ndarray | bool = True) -> np.ndarray:
    """An id above 0 for each connected region of `mask`. `across` and `down` can forbid links to the next cell."""
    starts = mask.copy()
    starts[:, 1:] &= ~(mask[:, :-1] & across)
    runs = starts.ravel().cumsum(dtype=np.int32) * mask.ravel()  # The unbroken stretches of each row, numbered.
    links = mask[1:] & mask[:-1] & down
    links[:, 1:] &= ~links[:, :-1] | starts[1:, 1:] | starts[:-1, 1:]  # One link between two runs is enough.
    above, parents = np.flatnonzero(links), list(range(np.count_nonzero(starts) + 1))
    for upper, lower in zip(runs[above].tolist(), runs[above + mask.shape[1]].tolist(), strict=True):
        while parents[upper] != upper:
            upper = parents[upper]
        while parents[lower] != lower:
            lower = parents[lower]
        parents[min(upper, lower)] = max(upper, lower)
    for run in reversed(range(len(parents))):
        parents[run] = parents[parents[run]]
    return np.take(parents, runs).reshape(mask.shape)


def grow(field: np.ndarray) -> np.ndarray:
    """The largest value in each 3 × 3 neighbourhood."""
    for _ in range(2):
        grown = field.copy()
        np.maximum(grown[1:], field[:-1], out=grown[1:])
        np.maximum(grown[:-1], field[1:], out=grown[:-1])
        field = grown.T
    return field


def _norm(vectors: np.ndarray) -> np.ndarray:
    """Several times faster than `np.hypot`."""
    return np.sqrt(np.square(vectors[0]) + np.square(vectors[1]))


def _middle(field: np.ndarray) -> float:
    """The median, at a quarter of `np.median`'s cost."""
    return float(np.partition(field, field.size // 2, axis=None)[field.size // 2])


def find_movers(drift: np.ndarray, stir: np.ndarray, ground: np.ndarray, camera_speed: float) -> list[Mover]:
    """The largest things that move by themselves.

    The threshold rises with the camera's speed and the picture's general unrest, since parallax and errors do.
    Outside the cells in which the picture stirs, the flow is only a guess about something flat. Under a moving
    camera, what lies along the frame's edge is taken for near ground.
    """
    speed = _norm(drift)
    moving = speed > 0.3 + 0.1 * camera_speed + 2.5 * _middle(speed)
    # A cell on a border shows a part of its thing's speed, which measures the part of it that is covered.
    share = np.clip((speed / (grow(speed) + 1e-6) - 0.2) / 0.6, 0, 1) * moving
    across = _norm(np.diff(drift, axis=2)) < 0.6 + 0.35 * np.maximum(speed[:, 1:], speed[:, :-1])
    down = _norm(np.diff(drift, axis=1)) < 0.6 + 0.35 * np.maximum(speed[1:], speed[:-1])
    ids = components(share > 0.5, across, down)
    stirs = stir > 0.012 + 1.8 * _middle(stir)
    cells = np.flatnonzero(ids > 0)
    names = ids.take(cells)
    areas, stirred, *sums = (
        np.bincount(names, None if x is None else x.take(cells), 1) for x in (None, stirs, speed, *drift)
    )
    rim = np.bincount(np.concatenate([ids[0], ids[-1], ids[:, 0], ids[:, -1]]), minlength=len(areas))
    parallax = (rim**2 > 3 * areas) & (camera_speed > 1)
    real = np.flatnonzero((areas >= _SMALLEST) & (areas < speed.size / 2) & (stirred > 0.15 * areas) & ~parallax)
    movers, means, unclaimed, covered = [], np.stack(sums, 1) / np.maximum(areas, 1)[:, None], ids == 0, share > 0
    for name in sorted(real, key=lambda name: -areas[name])[:MOVERS]:
        core = ids == name
        edge = core | (grow(core) & unclaimed)
        extent = edge & _enclosed(stirs & edge) & covered
        if (cover := share * (extent & ~ground)).sum() > max(_SMALLEST / 2, np.count_nonzero(extent) / 8):
            movers.append(Mover(cover, extent, means[name, 1:], means[name, 0]))
    return movers


def _enclosed(marks: np.ndarray) -> np.ndarray:
    """The cells that lie between two marks of their row, and two of their column."""
    (height, width), between = marks.shape, []
    for lines, length in ((marks, width), (marks.T, height)):
        first, last = lines.argmax(1), (length - lines[:, ::-1].argmax(1)) * lines.any(1)
        places = np.arange(length, dtype=np.int16)
        between.append((places >= first.astype(np.int16)[:, None]) & (places < last.astype(np.int16)[:, None]))
    return between[0] & between[1].T


def region_alike(features: np.ndarray, row: int, column: int) -> tuple[np.ndarray, np.ndarray]:
    """The connected region that looks like the given cell, and each cell's cosine with that region's mean."""
    region = np.zeros(features.shape[1:], bool)
    region[row, column] = True
    seed = region.copy()
    for threshold in (0.8, 0.75, 0.7):
        mean = features[:, region].mean(1)
        cosine = np.tensordot(mean / (np.linalg.norm(mean) + 1e-9), features, 1)
        ids = components((cosine > threshold) | seed)
        region = ids == ids[row, column]
    return region, cosine
