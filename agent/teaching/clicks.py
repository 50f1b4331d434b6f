"""A click, what the user may say with it, and its sample: a view in which the whole clicked thing is marked."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, get_args

import cv2
import numpy as np

from ..checkpoint import Arrays
from ..frames import Region, region_slices
from ..inference.moment import Moment
from ..replay.buffer import new_id
from ..replay.views import BACKGROUND, MOVERS, NO_TRACK, UNNAMED, make_view
from ..tracking.boxes import grown

By = Literal["look", "instance", "role"]
Extent = Literal["part", "whole"]
Box = tuple[float, float, float, float]  # Left, top, right and bottom.
Point = tuple[float, float, bool]  # On a piece to add, or with False to remove.
LONGEST_NAME = 64
MOST_POINTS = 32
_SPACING = "\u200c\u200d\u3000\u00a0\u202f"  # Not printable to Python, but part of Persian, Japanese and French names.
_TWIN = 0.55  # The cosine from which a cell may belong to another thing of the clicked kind.
_SURROUNDINGS = 4  # Cells of features around the clicked thing, which are taken to be none of its kind.


@dataclass(eq=False)
class Click:
    label: str
    x: float
    y: float
    by: By
    size: tuple[int, int]  # The width and height, in the units of x and y, that the sample's picture covers.
    thing: int  # The id of what was clicked, or NO_TRACK.
    sample: Arrays
    sample_id: str
    corrected: Sequence[int] = ()  # The labels that a click on the background spoke against, worst first.

    def take(self, sample: Arrays) -> None:
        self.sample, self.sample_id = sample, new_id("lesson")

    def stored(self) -> dict[str, Any]:
        named = {name: getattr(self, name) for name in ("label", "x", "y", "by", "size", "thing")}
        return named | {"lesson": self.sample_id}


class Prompt(NamedTuple):
    """Where the user has pointed, in the frame's pixels."""

    x: float
    y: float
    box: Box | None = None
    points: tuple[Point, ...] = ()
    extent: Extent | None = None

    @property
    def bare(self) -> bool:
        """Whether it is one click, for the whole thing."""
        return self.box is None and not self.points and self.extent != "part"

    @property
    def pixel(self) -> tuple[int, int]:
        return int(self.y), int(self.x)


def checked_name(label: str) -> str:
    """Without surrounding spaces, and in one Unicode spelling."""
    name = unicodedata.normalize("NFC", label).strip() if isinstance(label, str) else ""
    visible = name.translate(dict.fromkeys(map(ord, _SPACING)))
    if not (visible and len(name) <= LONGEST_NAME and visible.isprintable()):
        raise ValueError(f"expected a label of 1 to {LONGEST_NAME} printable characters, got {label!r:.100}")
    return name


def checked_way(by: str) -> None:
    if by not in get_args(By):
        raise ValueError(f"expected by='look', by='instance' or by='role', got {by!r:.40}")


def _numbers(values: object, count: int) -> bool:
    return (
        isinstance(values, Sequence | np.ndarray)
        and len(values) == count
        and all(isinstance(value, int | float | np.number | np.bool_) and np.isfinite(value) for value in values)
    )


def checked_prompt(prompt: Prompt, size: tuple[int, int], ignored: Iterable[Region]) -> Prompt:
    (height, width), box = size, prompt.box
    if len(prompt.points) > MOST_POINTS or not all(_numbers(point, 3) for point in prompt.points):
        raise ValueError(f"expected up to {MOST_POINTS} points as (x, y, inside), got {prompt.points!r:.100}")
    for x, y, *_ in (prompt[:2], *prompt.points):
        if not (_numbers((x, y), 2) and 0 <= x < width and 0 <= y < height):
            raise ValueError(f"expected a point inside the {width}×{height} frame, got ({x!r}, {y!r})")
    row, column = prompt.pixel
    for rows, columns in region_slices(ignored, height, width):
        if rows.start <= row < rows.stop and columns.start <= column < columns.stop:
            raise ValueError(f"({prompt.x:g}, {prompt.y:g}) is in an ignored region, where nothing is seen")
    if box is not None:
        if not (
            _numbers(box, 4)
            and box[0] <= prompt.x <= box[2]
            and box[1] <= prompt.y <= box[3]
            and box[0] < box[2]
            and box[1] < box[3]
        ):
            raise ValueError(f"expected a box (x0, y0, x1, y1) around ({prompt.x:g}, {prompt.y:g}), got {box!r:.100}")
        box = max(float(box[0]), 0), max(float(box[1]), 0), min(float(box[2]), width), min(float(box[3]), height)
    if prompt.extent not in (None, *get_args(Extent)):
        raise ValueError(f"expected extent='part' or extent='whole', got {prompt.extent!r:.40}")
    points = tuple((float(x), float(y), bool(inside)) for x, y, inside in prompt.points)
    return Prompt(float(prompt.x), float(prompt.y), box, points, prompt.extent)


def _twins(features: np.ndarray, share: np.ndarray) -> np.ndarray:
    """The cells that look more like the thing than like what lies around it. `features` is C×h×w, of unit length."""
    share = cv2.resize(share, features.shape[:0:-1], interpolation=cv2.INTER_AREA)
    cells, near = features.reshape(len(features), -1).T, grown(share > 0.1, _SURROUNDINGS)

    def nearest(mask: np.ndarray) -> np.ndarray:
        chosen = cells[mask.ravel()]
        return (cells @ chosen[:: len(chosen) // 200 + 1].T).max(1, initial=-1).reshape(mask.shape)

    alike = nearest(share >= 0.8 * share.max())
    return (alike > np.maximum(nearest(near & (share <= 0.1)), _TWIN)) & ~grown(share > 0.1, 1)


def make_sample(moment: Moment, mask: np.ndarray, name: int, thing: int, features: np.ndarray) -> Arrays:
    """All else in the view counts against the label, except what may be a twin of the thing by these `features`."""
    masks, names, tracks = np.zeros((MOVERS, *moment.grid)), np.full(MOVERS, UNNAMED), np.full(MOVERS, NO_TRACK)
    masks[0], names[0], tracks[0] = (share := moment.on_grid(mask)), name, thing
    known = np.ones(moment.grid, bool)
    if name != BACKGROUND:
        twins = cv2.resize(_twins(features, share).view(np.uint8), moment.grid[::-1], interpolation=cv2.INTER_NEAREST)
        known = ~grown(twins > 0, 1) | (share > 0)
    return make_view(moment.thumbnail, masks, names=names, tracks=tracks, known=known, size=moment.size)
