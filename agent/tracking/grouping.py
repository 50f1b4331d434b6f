"""Deciding what is one thing: splitting a layer that holds two, and joining two that are one."""

from collections.abc import Sequence

import cv2
import numpy as np

from .boxes import Box, bounds, filled, grown, pieces, reframed, whole
from .evidence import LEAST, Evidence
from .layer import Layer, foreign

_UPRIGHT = 1.7  # Height over width.
_COMPACT = 100  # The fewest pixels whose shape says that they are a whole thing.
_PATIENCE = 2  # Looks in a row at which a thing must seem to be two.


def split(layer: Layer, evidence: Evidence) -> Layer | None:
    """Takes from a layer a part that is a thing of its own."""
    if layer.held or layer.area < 3 * LEAST:
        return None
    part = _side_by_side(layer)
    if part is None and not (layer.mature and layer.area < 0.8 * layer.mass):  # Or something in front cuts it in two.
        part = _beyond_a_neck(layer)
        part = _further_back(layer) if part is None else part
    layer.divided = 0 if part is None else layer.divided + 1
    if part is None or (layer.id and layer.divided < _PATIENCE):
        return None
    shape = layer.drawn()[..., 3] * layer.mask
    if 2 * shape[part].sum() > shape.sum():
        part = ~part
    taken, kept = layer.mask & part, layer.mask & ~part
    if min(np.count_nonzero(taken), np.count_nonzero(kept)) < LEAST:
        return None
    other = Layer(layer.box, taken, evidence)
    other.score, other.errors = layer.score, layer.errors
    other.proven = (
        bool(layer.id) and other.area > 0.2 * layer.area and evidence.moving[layer.box.window][taken].mean() > 0.5
    )
    other.siblings.add(layer)
    layer.siblings.add(other)
    layer.mask, layer.divided = kept, 0
    layer.restart(evidence)
    return other


def shed(layer: Layer, evidence: Evidence) -> None:
    """Drops the pieces that lie apart from the largest. They may start layers of their own."""
    if layer.held or not layer.area or layer.area > 0.6 * layer.outline.area:
        return
    bridged = layer.mask | (layer.drawn()[..., 3] > 0.5) if layer.mature else layer.mask
    parts = sorted(
        pieces(grown(bridged, 1 + int(layer.size / 15)), 1),
        key=lambda part: -np.count_nonzero(part[1] & layer.mask[part[0].window]),
    )
    before = np.count_nonzero(layer.mask)
    for box, piece in parts[1:]:
        if not _stacked(parts[0][0], int(parts[0][1].sum()), box, int(piece.sum())):
            layer.mask[box.window] &= ~piece
    if np.count_nonzero(layer.mask) < 0.85 * before:
        layer.restart(evidence)


def _side_by_side(layer: Layer) -> np.ndarray | None:
    """One side of a valley between two upright figures. Legs and shadows are left out of it."""
    outline = layer.outline
    if not 0.42 * outline.height < outline.width < 3 * outline.height or outline.width < 8:
        return None
    mask = layer.mask[outline.within(layer.box)]
    upper = mask[: int(0.6 * outline.height)]
    columns = upper.sum(0)
    peaks = np.minimum(np.maximum.accumulate(columns), np.maximum.accumulate(columns[::-1])[::-1])
    at = int((peaks - columns).argmax())
    if columns[at] > 0.65 * peaks[at] or peaks[at] < 0.55 * len(upper):
        return None
    heights = mask.sum(0)
    for side in (heights[:at], heights[at:]):
        if side.sum() < 0.2 * layer.area or not _UPRIGHT < side.max() ** 2 / side.sum() < 9:
            return None
    part = np.zeros_like(layer.mask)
    part[:, : outline.x0 - layer.box.x0 + at] = True
    return part


def _beyond_a_neck(layer: Layer) -> np.ndarray | None:
    """The surroundings of a thick part that is joined to the rest thinly, or not at all."""
    if layer.area > 0.7 * layer.outline.area:
        return None
    depth = cv2.distanceTransform(filled(layer.mask).view(np.uint8), cv2.DIST_L2, 3)
    deepest = float(depth.max())
    cores = [(float(depth[box.window][piece].max()), box, piece) for box, piece in pieces(depth > 0.35 * deepest, 2)]
    cores = sorted((core for core in cores if core[0] > max(0.55 * deepest, 2)), key=lambda core: -core[0])
    if len(cores) < 2:
        return None
    window = whole(layer.mask)
    first, second = (
        cv2.distanceTransform((~reframed(piece, box, window)).view(np.uint8), cv2.DIST_L2, 3)
        for _, box, piece in cores[:2]
    )
    part = second < first
    a, b, area = bounds(layer.mask & part), bounds(layer.mask & ~part), int((layer.mask & part).sum())
    if not 0.12 < area / layer.area < 0.88 or _stacked(a, area, b, layer.area - area):
        return None
    return part


def _further_back(layer: Layer) -> np.ndarray | None:
    """A compact piece that lies apart from the largest and higher up, as the next car in a queue does."""
    if layer.area > 0.6 * layer.outline.area or len(found := list(pieces(layer.mask, _COMPACT))) < 2:
        return None
    (main, body), *others = sorted(found, key=lambda each: -int(each[1].sum()))
    for box, piece in others:
        area = int(piece.sum())
        if _compact(box, area) and box.y1 < main.centre.imag and not _stacked(main, int(body.sum()), box, area):
            return reframed(piece, box, whole(layer.mask))
    return None


def _compact(box: Box, area: float) -> bool:
    return area > max(0.65 * box.area, _COMPACT) and not _upright(box)


def _upright(box: Box) -> bool:
    return box.height > _UPRIGHT * box.width


def is_second_figure(piece: Box, figure: Box) -> bool:
    return _upright(piece) and _upright(figure) and piece.height > 0.55 * figure.height


def _stacked(a: Box, a_area: float, b: Box, b_area: float) -> bool:
    """Whether two pieces could be the upper and lower parts of one upright figure."""
    (upper, above), (lower, below) = sorted(((a, a_area), (b, b_area)), key=lambda piece: piece[0].y1)
    if below > 0.55 * lower.area and lower.width > 0.8 * lower.height and below > 0.3 * above:
        return False  # Legs are slim, or have a gap between them.
    shared, union = upper & lower, upper | lower
    in_line = shared.width > 0.4 * min(a.width, b.width)
    end_to_end = -0.25 * union.height < shared.height < 0.7 * min(a.height, b.height)
    halves = max(a.height, b.height) < 2.3 * union.width and not (_upright(a) and _upright(b))
    return in_line and end_to_end and halves and 1.5 * union.width < union.height < 4.5 * union.width


def join(layers: Sequence[Layer], evidence: Evidence) -> set[Layer]:
    """Moves fragments into the layers that they belong to, and returns them."""
    gone: set[Layer] = set()
    known = [layer for layer in layers if layer.id and layer.mature and layer.area]
    for layer in known:
        if not layer.rivals:
            layer.strangers.update(known)
            for other in known:
                other.strangers.add(layer)
    for main in sorted(layers, key=_rank, reverse=True):
        if main in gone or main.held or not main.area:
            continue
        for part in layers:
            if (
                part is main
                or part in gone
                or not part.area
                or not main.box.meets(part.box)
                or _rank(part) > _rank(main)
            ):
                continue
            if _one_thing(main, part):
                if part.id and part.age > main.age:
                    main.inherit(part)
                main.add(part.box, part.mask)
                if not main.mature or part.id:
                    main.restart(evidence)
                gone.add(part)
    return gone


def redundant(layer: Layer) -> bool:
    """Whether it lives on pixels that older things miss."""
    elders = [
        other
        for other in layer.rivals
        if other.id
        and other.mature
        and other.age > 3 * layer.age
        and other.area < 0.8 * other.mass
        and other not in layer.strangers
        and abs(other.step - layer.step) < 0.7 + 0.5 * abs(layer.step)
    ]
    if not elders or not layer.area or layer.held:
        return False
    covered = np.any([reframed(other.drawn()[..., 3] > 0.4, other.box, layer.box) for other in elders], 0)
    return int(np.count_nonzero(covered & layer.mask)) > 0.6 * layer.area


def _rank(layer: Layer) -> tuple[bool, bool, float]:
    return layer.held, layer.id > 0, layer.mass


def _halves(main: Layer, part: Layer) -> bool:
    """Whether two fill one box and touch along nearly all of its height, as no two figures with heads and legs do."""
    both = main.outline | part.outline
    if main.area + part.area < 0.72 * both.area or both.width < 0.7 * both.height:
        return False
    seam = grown(main.mask, 1) & reframed(part.mask, part.box, main.box)
    return bool(seam.any(1).sum() > 0.85 * both.height)


def _one_thing(main: Layer, part: Layer) -> bool:
    a, b = main.extent, part.extent
    small, large = sorted((main.mass, part.mass))
    if part in main.strangers:
        return False
    shared = a & b
    alike = abs(main.step - part.step) < 0.25 + 0.35 * abs(main.step)
    limb = small < 0.35 * large and not foreign(np.complex64([part.step]), main.step)[0]
    if _stacked(a, main.mass, b, part.mass) and not foreign(np.complex64([part.step]), main.step)[0]:
        return True
    if _compact(part.outline, part.area) and not (grown(main.mask, 3) & reframed(part.mask, part.box, main.box)).any():
        return False  # A thing of its own, even if it lies within the other's box.
    if shared.area > 0.7 * b.area and b.height < 0.45 * a.height:
        return True
    if alike and small < 0.1 * large and a.grown(int(large**0.5 / 6)).meets(b):
        return True
    if not alike and not limb:
        return False
    if alike and _halves(main, part):
        return True
    if _upright(a) and _upright(b) and min(a.height, b.height) > 0.6 * max(a.height, b.height):
        return alike and shared.width > 0.7 * min(a.width, b.width)
    if shared.area > 0.6 * min(a.area, b.area):
        return True
    if part in main.siblings or min(main.age, part.age) > 1:
        return False
    contact = np.count_nonzero(grown(main.mask, 1) & reframed(part.mask, part.box, main.box))
    return alike and contact > 0.5 * small**0.5
