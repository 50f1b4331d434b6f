"""Deciding what is one thing: splitting a layer that holds two, joining two that are one, and knowing one again."""

from collections.abc import Sequence
from itertools import combinations

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment

from .boxes import Box, bounds, grown, pieces, reframed
from .evidence import LEAST, Evidence
from .layer import Layer

_UPRIGHT = 1.7  # Height over width.


def split(layer: Layer, evidence: Evidence) -> Layer | None:
    """Takes from a layer a part that is a thing of its own."""
    if layer.held or layer.area < 3 * LEAST:
        return None
    part = _side_by_side(layer)
    if part is None:
        part = _detached(layer, evidence)
    layer.divided = 0 if part is None else layer.divided + 1
    if part is None or (layer.id and layer.divided < 3):
        return None
    if 2 * np.count_nonzero(part & layer.mask) > layer.area:
        part = ~part
    mask = layer.mask & part
    if not mask.any():
        return None
    other = Layer(layer.box, mask, evidence)
    other.outline = other.extent = bounds(mask, layer.box)
    other.risen = layer.risen
    layer.template[part], layer.mask, layer.divided = 0, layer.mask & ~part, 0
    layer.area, layer.outline = layer.area - other.area, bounds(layer.mask, layer.box)
    layer.measure()
    return other


def _side_by_side(layer: Layer) -> np.ndarray | None:
    """One side of a valley between two upright figures."""
    outline = layer.outline
    if outline.width < 0.4 * outline.height or outline.width < 8:
        return None
    mask = layer.mask[outline.within(layer.box)]
    columns = mask.sum(0)
    peaks = np.minimum(np.maximum.accumulate(columns), np.maximum.accumulate(columns[::-1])[::-1])
    at = int((peaks - columns).argmax())
    if columns[at] > 0.55 * peaks[at] or peaks[at] < 0.5 * outline.height:
        return None
    for side in (columns[:at], columns[at:]):
        if side.sum() < 0.15 * layer.area or side.max() ** 2 < 0.0 + _UPRIGHT * side.sum():
            return None
    if min(columns[:at].sum() / columns[:at].max(), columns[at:].sum() / columns[at:].max()) < 0.1 * peaks[at]:
        return None
    part = np.zeros_like(layer.mask)
    part[:, : outline.x0 - layer.box.x0 + at] = True
    return part


def _detached(layer: Layer, evidence: Evidence) -> np.ndarray | None:
    """The surroundings of a piece that lies away from the rest."""
    parts = list(pieces(grown(layer.mask, 1 + int(layer.size / 30)), int(max(2 * LEAST, 0.04 * layer.area)), layer.box))
    if len(parts) < 2:
        return None
    parts.sort(key=lambda part: -np.count_nonzero(part[1]))
    for box, piece in parts[1:]:
        if not _stacked(parts[0][0], box):
            return reframed(piece, box, layer.box)
    return None


def _stacked(a: Box, b: Box) -> bool:
    """Whether two boxes could be the upper and lower parts of one upright figure."""
    shared, union = a & b, a | b
    near = shared.width > 0.4 * min(a.width, b.width) and shared.height > -0.3 * union.height
    return (
        near and 1.5 * union.width < union.height < 4.5 * union.width and shared.height < 0.7 * min(a.height, b.height)
    )


def join(layers: Sequence[Layer]) -> set[Layer]:
    """Moves fragments into the layers that they belong to, and returns them."""
    gone: set[Layer] = set()
    for first, second in combinations([layer for layer in layers if layer.area], 2):
        if not first.box.grown(2).meets(second.box) or first in gone or second in gone:
            continue
        main, part = sorted((first, second), key=lambda layer: (layer.held, layer.id > 0, layer.mass), reverse=True)
        if not main.held and _one_thing(main, part):
            main.add(part.box, part.mask)
            main.template[part.box.within(main.box)] += (
                part.template * (1 - main.shape[part.box.within(main.box)])[..., None]
            )
            main.area, main.outline = main.area + part.area, main.outline | part.outline
            main.measure()
            gone.add(part)
    return gone


def _one_thing(main: Layer, part: Layer) -> bool:
    a, b = main.extent, part.extent
    small, large = sorted((main.mass, part.mass))
    offset = b.centre - a.centre
    if part not in main.offsets:
        strangers = min(main.frames, part.frames) > 8 or (part.risen and not main.risen and small > 0.25 * large)
        main.offsets[part], part.offsets[main] = (None, None) if strangers else (offset, -offset)
    first = main.offsets[part]
    if first is None or (part.id and abs(offset - first) > 0.7 * large**0.5):
        main.offsets[part] = part.offsets[main] = None
        return False
    shared = a & b
    alike = abs(main.velocity - part.velocity) < 0.2 + 0.35 * abs(main.velocity)
    if not alike and small > 0.3 * large:
        return False
    if _stacked(a, b):
        return True
    if all(box.height > _UPRIGHT * box.width for box in (a, b)) and min(a.height, b.height) > 0.6 * max(
        a.height, b.height
    ):
        return alike and shared.width > 0.7 * min(a.width, b.width)
    contact = np.count_nonzero(grown(main.mask, 1) & reframed(part.mask, part.box, main.box))
    return contact > 0.5 * small**0.5 and (alike or shared.area > 0.5 * min(a.area, b.area))


def recognise(new: Sequence[Layer], lost: Sequence[Layer]) -> list[tuple[Layer, Layer]]:
    """Pairs of a new layer and the lost one that it is."""
    if not new or not lost:
        return []
    costs = np.array([[_cost(layer, other) for other in lost] for layer in new])
    pairs = zip(*linear_sum_assignment(costs.clip(max=3)), strict=True)
    return [(new[row], lost[column]) for row, column in pairs if costs[row, column] < 3]


def _cost(new: Layer, lost: Layer) -> float:
    reach = 0.7 * lost.size + (0.5 * abs(lost.velocity) + 0.01 * lost.size) * min(lost.missed, 30)
    distance = abs(new.extent.centre - lost.extent.centre) / reach
    colour = np.abs(_colour(new) - _colour(lost)) @ (1, 2, 2) / 40
    return float(distance + colour + 0.7 * abs(np.log(new.mass / lost.mass)))


def _colour(layer: Layer) -> np.ndarray:
    sums = cv2.sumElems(layer.template)
    return np.array(sums[:3]) / (sums[3] + 1e-3)
