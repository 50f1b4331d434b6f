"""From where the user has pointed to an outline: a rough one at once, and the click model's."""

import cv2
import numpy as np

from ..inference.moment import Moment
from ..models.sam import BOTTOM_RIGHT, INSIDE, OUTSIDE, TOP_LEFT
from ..tracking.boxes import Box, bounds, grown, whole
from .asking import Ask
from .clicks import Prompt
from .windows import cut_out, spread, window_around

_WHOLE_SIDE, _ZOOMED_SIDE = 768, 384  # Pixels that the click model sees of the frame, and of the thing's surroundings.
_SMALL = 0.25  # A thing whose window is under this share of the frame is looked at again from near.
_STABLE = 0.6  # The share of a mask that is left when its threshold rises by 2.
_SURE = 0.75  # The model's estimate of its overlap with the truth, under which motion has a say.
_APART = 0.25  # Cells per frame by which a thing must move against the scene for that.
_TRACKED, _MUCH = 0.8, 0.1  # Overlaps: from which a mask is a track, and by which one mask is clearly the worse.
_ROUGH_SIDE = 80  # Pixels.
_REACH = 0.2  # Of the frame's longer side: how far a rough outline goes from a click on something at rest.
_SLIVER = 0.15  # Of a box. If colour finds less in it, the box itself is the better guess.
_NEAR = 0.015  # Of the same: pieces this close to a clicked one belong to it.


def _marked(prompt: Prompt) -> list[tuple[float, float, bool]]:
    return [(prompt.x, prompt.y, True), *prompt.points]


def _tidied(mask: np.ndarray, prompt: Prompt) -> np.ndarray:
    """Without stray pieces, and true to every point."""
    mask = mask.astype(np.uint8)
    for x, y, inside in _marked(prompt):
        if mask[int(y), int(x)] != inside:
            cv2.circle(mask, (int(x), int(y)), 2, int(inside), -1)
    if prompt.box is not None:
        return mask > 0
    _, pieces = cv2.connectedComponents(grown(mask > 0, round(_NEAR * max(mask.shape))).view(np.uint8))
    return (mask > 0) & np.isin(pieces, [pieces[int(y), int(x)] for x, y, inside in _marked(prompt) if inside])


def _box_of(prompt: Prompt) -> Box | None:
    if prompt.box is None:
        return None
    x0, y0, x1, y1 = map(int, prompt.box)
    return Box(x0, y0, max(x1, x0 + 1), max(y1, y0 + 1))


def _track_under(moment: Moment, prompt: Prompt) -> np.ndarray:
    instances = moment.instances()
    return (instances == instances[prompt.pixel]) & (instances > 0)


def rough_outline(moment: Moment, prompt: Prompt) -> np.ndarray:
    """The track under the point, or else what a graph cut joins to it by colour."""
    track, frame = _track_under(moment, prompt), whole(moment.frame)
    if 0 < track.mean() < _SMALL and prompt.bare:
        return _tidied(track, prompt)
    reach = round(_REACH * max(moment.size) / (2 if prompt.extent == "part" else 1))
    box = _box_of(prompt)
    around = [Box(int(x), int(y), int(x) + 1, int(y) + 1) for x, y, inside in _marked(prompt) if inside]
    likely = (box or Box(*np.min(around, 0)[:2].tolist(), *np.max(around, 0)[2:].tolist()).grown(reach)) & frame
    window = window_around(likely, frame) if box else likely.grown(reach // 4 + 1) & frame
    picture = cut_out(moment.frame, window, _ROUGH_SIDE)
    marks = np.full(moment.size, cv2.GC_BGD, np.uint8)
    marks[likely.window] = cv2.GC_PR_FGD if box else cv2.GC_PR_BGD
    marks = cv2.resize(marks[window.window], picture.shape[:2], interpolation=cv2.INTER_NEAREST)
    lab, scale = cv2.cvtColor(picture, cv2.COLOR_RGB2Lab), _ROUGH_SIDE / np.array([window.width, window.height])
    for x, y, inside in _marked(prompt):
        column, row = ((np.array([x, y]) - window[:2]) * scale).clip(0, _ROUGH_SIDE - 1).astype(int).tolist()
        flooded, flags = np.zeros((_ROUGH_SIDE + 2,) * 2, np.uint8), cv2.FLOODFILL_MASK_ONLY | cv2.FLOODFILL_FIXED_RANGE
        cv2.floodFill(lab, flooded, (column, row), 0, (24, 7, 7), (24, 7, 7), flags | 8 | 1 << 8)
        marks[(flooded[1:-1, 1:-1] > 0) & (marks > cv2.GC_FGD)] = cv2.GC_PR_FGD if inside else cv2.GC_PR_BGD
        cv2.circle(marks, (column, row), 1, cv2.GC_FGD if inside else cv2.GC_BGD, -1)
    if np.count_nonzero(marks & 1 == 0) > 10:
        cv2.setRNGSeed(0)
        cv2.grabCut(picture, marks, (0, 0, 0, 0), np.zeros((1, 65)), np.zeros((1, 65)), 2, cv2.GC_INIT_WITH_MASK)
    mask = spread((marks & 1) - np.float32(0.5), window, moment.size)
    if box and not prompt.points and np.count_nonzero(~grown(~mask, 1)) < _SLIVER * box.area:
        mask[box.window] = True
    return _tidied(mask, prompt)


def _proposals(ask: Ask, frame: np.ndarray, window: Box, side: int, prompt: Prompt) -> list[tuple[np.ndarray, float]]:
    """The model's stable masks, or its stablest, each with its own estimate of its overlap with the truth."""
    points = [(x, y, INSIDE if inside else OUTSIDE) for x, y, inside in _marked(prompt)]
    if prompt.box is not None:
        points = [(*prompt.box[:2], TOP_LEFT), (*prompt.box[2:], BOTTOM_RIGHT), *points]
    table = np.array(points, np.float32)
    places = (table[:, :2] - window[:2]) * (side / np.array([window.width, window.height]))
    answer = ask(
        picture=cut_out(frame, window, side), points=places.astype(np.float32), kinds=table[:, 2].astype(np.int64)
    )
    stability = (answer["odds"] > 1).sum((1, 2)) / ((answer["odds"] > -1).sum((1, 2)) + 1)
    stable = np.flatnonzero(stability >= min(_STABLE, stability.max()))
    return [
        (_tidied(spread(answer["odds"][k], window, frame.shape[:2]), prompt), float(answer["quality"][k]))
        for k in stable
    ]


def overlap(one: np.ndarray, other: np.ndarray) -> float:
    return np.count_nonzero(one & other) / max(np.count_nonzero(one | other), 1)


def _likeliest(
    proposals: list[tuple[np.ndarray, float]], moment: Moment, prompt: Prompt
) -> list[tuple[np.ndarray, float]]:
    """The largest mask may be two things that touch. The track under the click, or else the model, says against it."""
    track = _track_under(moment, prompt)
    fits = [overlap(mask, track) for mask, _ in proposals]
    if max(fits) > _TRACKED:
        return [proposal for proposal, fit in zip(proposals, fits, strict=True) if fit > max(fits) - _MUCH]
    # The model is often surest of a small part, which says nothing against the whole.
    large = [(mask, quality) for mask, quality in proposals if 2 * mask.sum() >= proposals[-1][0].sum()]
    return [proposal for proposal in large if proposal[1] > max(quality for _, quality in large) - _MUCH]


def model_outline(ask: Ask, moment: Moment, prompt: Prompt) -> np.ndarray:
    frame = whole(moment.frame)
    proposals = _proposals(ask, moment.frame, frame, _WHOLE_SIDE, prompt)
    by_size = sorted(proposals, key=lambda proposal: np.count_nonzero(proposal[0]))
    if prompt.extent is None:
        by_size = _likeliest(by_size, moment, prompt)
    mask, quality = by_size[0 if prompt.extent == "part" else -1]
    if prompt.box is not None and prompt.extent is None:
        mask, _ = max(proposals, key=lambda proposal: proposal[1])
    elif prompt.bare and (quality < _SURE or prompt.extent):
        mask = _with_what_moves_along(ask, moment, prompt, mask)
    box = bounds(mask)
    if (window := window_around(box, frame)).area > _SMALL * frame.area:
        return mask
    nearer = _proposals(ask, moment.frame, window, _ZOOMED_SIDE, prompt._replace(box=box))
    best = max((near for near, _ in nearer), key=lambda near: overlap(near, mask))
    return best if overlap(best, mask) > 0.6 else mask


def _moving_with(moment: Moment, mask: np.ndarray) -> np.ndarray | None:
    """The region that moves more like the mask than like the scene, if that is a compact thing."""
    inside, travel = moment.on_grid(mask) > 0.5, moment.travel
    if not inside.any():
        return None
    own, scene = (np.median(cells, 1)[:, None, None] for cells in (travel[:, inside], travel.reshape(2, -1)))
    if (gap := float(np.hypot(*(own - scene).ravel()))) < _APART:
        return None
    along = ((travel - scene) * (own - scene)).sum(0) > 0.4 * gap**2
    _, pieces = cv2.connectedComponents((along | inside).view(np.uint8))
    region = moment.off_grid(np.isin(pieces, pieces[inside]).astype(np.float32)) > 0.5
    return region if bounds(region).area < _SMALL * region.size else None


def _with_what_moves_along(ask: Ask, moment: Moment, prompt: Prompt, mask: np.ndarray) -> np.ndarray:
    """A rider is one thing with the horse. Where much more than the mask moves with it, that region's box is tried."""
    region = _moving_with(moment, mask)
    if region is None or np.count_nonzero(mask) > 0.6 * np.count_nonzero(region):
        return mask
    boxed = _proposals(ask, moment.frame, whole(mask), _WHOLE_SIDE, prompt._replace(box=bounds(region)))
    best = max((other for other, _ in boxed), key=lambda other: overlap(other, region))
    return best | mask if overlap(best, region) > overlap(mask, region) + 0.1 else mask
