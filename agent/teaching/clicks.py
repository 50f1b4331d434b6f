"""From one click to a sample: a view in which the whole clicked thing is marked."""

import unicodedata
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ..checkpoint import Arrays
from ..inference.moment import Moment
from ..replay.views import BACKGROUND, UNNAMED, make_view
from ..tracking.regions import MOVERS, grow, region_alike
from ..tracking.tracker import NO_TRACK

By = Literal["look", "role"]
LONGEST_NAME = 64
_AKIN, _ONE_BODY = 0.5, 0.3  # Cosines. The parts of one body may look less alike than two things of one kind.


@dataclass(frozen=True)
class Click:
    label: str
    x: float
    y: float
    by: By
    size: tuple[int, int]  # The width and height, in the units of x and y, that the sample's picture covers.
    sample: str  # The id of its record.

    def stored(self) -> dict[str, Any]:
        return {"label": self.label, "x": self.x, "y": self.y, "by": self.by, "size": self.size, "lesson": self.sample}


def checked_name(label: str) -> str:
    """Without surrounding spaces, and in one Unicode spelling."""
    name = unicodedata.normalize("NFC", label).strip() if isinstance(label, str) else ""
    if not (0 < len(name) <= LONGEST_NAME and name.isprintable()):
        raise ValueError(f"expected a label of 1 to {LONGEST_NAME} printable characters, got {label!r:.100}")
    return name


def check_point(x: float, y: float, moment: Moment) -> None:
    height, width = moment.size
    numbers = all(isinstance(value, int | float | np.integer | np.floating) for value in (x, y))
    if not (numbers and 0 <= x < width and 0 <= y < height):
        raise ValueError(f"expected a point inside the {width}×{height} frame, got ({x!r}, {y!r})")


def _mover_at(moment: Moment, row: int, column: int) -> tuple[np.ndarray, int] | None:
    """The mover that covers a cell, and its track."""
    if moment.followed is None:
        movers = [(mover.share, NO_TRACK) for mover in moment.movers()]
    else:
        movers = list(zip(moment.followed.movers, moment.followed.tracks, strict=True))
    return next(((share, track) for share, track in movers if share[row, column] > 0.4), None)


def make_sample(moment: Moment, features: np.ndarray, x: float, y: float, name: int) -> Arrays:
    """The click spreads to the mover under it, or without one to the connected region that looks like it."""
    rows, columns = features.shape[1:]
    row, column = int(y * rows / moment.padded[0]), int(x * columns / moment.padded[1])
    alike, cosine = region_alike(features, row, column)
    masks, names, tracks = np.zeros((MOVERS, rows, columns)), np.full(MOVERS, UNNAMED), np.full(MOVERS, NO_TRACK)
    mover = _mover_at(moment, row, column)
    if name == BACKGROUND:
        # The mistake may touch the real thing and look like it, so a correction stays near and in its own colour.
        colour = moment.colours()
        same = np.linalg.norm(colour - colour[:, row, column, None, None], axis=0) < 45
        near = np.hypot(*(np.indices((rows, columns)) - np.array([row, column])[:, None, None])) < 10
        # Its rim is of mixed colours, and would be left standing.
        region, known = grow(alike & same & near) & (cosine > _AKIN), np.ones_like(alike)
    elif mover and np.average(cosine > _ONE_BODY, weights=mover[0]) > 0.4:
        # What moves along but looks quite different may be the hand that holds it.
        region, tracks[0], known = *mover, (mover[0] == 0) | (cosine > 0.1)
    else:
        # What looks somewhat alike may be more of the thing, or its twin.
        region, known = alike, alike | ~grow(cosine > _AKIN)
    masks[0], names[0] = region * known, name
    return make_view(moment.thumbnail, masks, names=names, tracks=tracks, known=known, size=moment.size)
