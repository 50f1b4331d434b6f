"""Evidence of cause: a thing starts or stops, with another at its side whose motion accounts for that.

Overlap in the picture is no evidence. Masks cover the whole grid of `scenery`.
"""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import cv2
import numpy as np

from .boxes import Box, bounds, grown, pieces, reframed, whole
from .changes import edge_strength
from .layer import median
from .scenery import LEAST, SLOW, Scenery, Sight, as_pairs, differ

Kind = Literal["pushes", "carries", "sets down"]

_STARTED = 1.3, 6.0  # Cells that a thing has gone when its start is judged. The flow's errors add up over more.
_TOUCH = 2  # Cells between two things that touch, for the blur of both borders.
_TOGETHER = 0.4  # Two things move as one if their velocities differ by less than this share.
_ARRIVED = 0.5  # An actor has come from at least this many of the thing's widths away. A limb has not.
_CARRIED = 4.0  # Cells over which a thing that is set down has moved with its bearer.
_BEARER = 1.0  # The least area of a bearer, against that of its load.
DEBUG = []


class Cause(NamedTuple):
    kind: Kind
    thing: np.ndarray  # In the newest frame.
    actor: np.ndarray  # In the frame `ago` before it.
    ago: int
    shift: complex  # Of the thing from its place in the scenery.


def moved(mask: np.ndarray, shift: complex) -> np.ndarray:
    """By whole cells."""
    frame = whole(mask)
    return reframed(mask, frame.shifted(round(shift.real), round(shift.imag)), frame)


def centre(mask: np.ndarray) -> complex:
    moments = cv2.moments(mask.view(np.uint8), True)
    return complex(moments["m10"], moments["m01"]) / max(moments["m00"], 1)


def alike(flow: np.ndarray, velocity: complex) -> np.ndarray:
    return np.abs(flow - np.complex64(velocity)) < _TOGETHER * abs(velocity) + SLOW


def attached(region: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """The connected parts of a region that hold a seed."""
    count, labels = cv2.connectedComponents(region.view(np.uint8))
    kept = np.zeros(count, bool)
    kept[labels[seeds & region]] = True
    return kept.take(labels)


def starts(scenery: Scenery, past: Sequence[Sight], known: np.ndarray) -> Iterator[Cause]:
    """The things that another has just set in motion, other than those that are `known`. `past` ends with now."""
    for thing, shift in _lifted(scenery, past[-1], known):
        if cause := _why_started(thing, shift, past):
            yield cause


def _lifted(scenery: Scenery, now: Sight, known: np.ndarray) -> Iterator[tuple[np.ndarray, complex]]:
    """Each moving region that looks like a piece of the scenery moved on, with its shift."""
    distance, speed = np.abs(now.shift), np.abs(now.flow)
    lifted = (distance > _STARTED[0]) & (distance < _STARTED[1] + speed) & (speed > SLOW) & ~known
    if np.count_nonzero(lifted & now.odd) < LEAST / 2:
        return
    origins = cv2.remap(scenery.picture, scenery.grid - as_pairs(now.shift), None, cv2.INTER_LINEAR)
    lifted &= ~differ(now.colours, origins)
    frame, telling = whole(lifted), lifted & now.odd
    for box, piece in pieces(cv2.medianBlur(lifted.view(np.uint8), 3).view(bool), LEAST):
        seeds = piece & telling[box.window]
        if np.count_nonzero(seeds) < max(LEAST / 2, 0.03 * np.count_nonzero(piece)):
            continue
        shift, velocity = median(now.shift[box.window][seeds]), median(now.flow[box.window][seeds])
        around = box.grown(12) & frame
        if (thing := _outline(scenery, now, around, reframed(seeds, box, around), shift, velocity)) is not None:
            yield reframed(thing, around, frame), shift


def _outline(
    scenery: Scenery, now: Sight, box: Box, seeds: np.ndarray, shift: complex, velocity: complex
) -> np.ndarray | None:
    """What one rigid shift of the scenery explains. Plain ground fits any shift, so it ends where the evidence does."""
    window = box.window
    origins = cv2.remap(scenery.picture, scenery.grid[window] - np.float32([shift.real, shift.imag]), None, 1)
    moves, matches = alike(now.flow[window], velocity), ~differ(now.colours[window], origins)
    fits = attached(cv2.medianBlur((moves & matches).view(np.uint8), 3).view(bool), seeds)
    telling = fits & matches & now.odd[window]
    if np.count_nonzero(telling) < LEAST / 2:
        return None
    hull = cv2.fillConvexPoly(np.zeros(fits.shape, np.uint8), cv2.convexHull(cv2.findNonZero(telling.view(np.uint8))), 1)
    hull = grown(hull.view(bool), 1)
    thing = cv2.morphologyEx((fits & hull).view(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8)).view(bool)
    area = np.count_nonzero(thing)
    errors = [cv2.norm(now.colours[window], other, cv2.NORM_L1, thing.view(np.uint8)) for other in (origins, scenery.picture[window])]
    solid = area >= LEAST and area > 0.6 * np.count_nonzero(hull) and errors[0] < 0.5 * errors[1]
    return thing if solid else None


def _retraced(thing: np.ndarray, past: Sequence[Sight]) -> Iterator[tuple[int, np.ndarray, complex]]:
    """Back through the frames from now: how many ago, the thing's mask then, and its velocity."""
    offset, middle = 0j, centre(thing)
    for ago, sight in enumerate(reversed(past)):
        mask = moved(thing, offset)
        if not mask.any():
            return
        velocity = median(sight.flow[mask])
        yield ago, mask, velocity
        offset -= velocity + sight.camera_at(middle + offset)


def _why_started(thing: np.ndarray, shift: complex, past: Sequence[Sight]) -> Cause | None:
    now, left = past[-1], shift
    for ago, origin, velocity in _retraced(thing, past):
        if abs(left) < 0.5:
            break
        left -= velocity
    else:
        return None
    then, width = past[-1 - ago], np.count_nonzero(thing) ** 0.5
    others = then.odd & (then.ids > 0) & ~origin & (np.abs(then.shift) > _ARRIVED * width)
    others = cv2.medianBlur(others.view(np.uint8), 3).view(bool)
    velocity = median(now.flow[thing])
    touching = others & grown(origin, _TOUCH + round(abs(velocity)))
    DEBUG.append(("start", bounds(thing), ago, int(touching.sum())))
    if np.count_nonzero(touching) < 3 or np.mean(then.odd[origin]) > 0.3:
        return None
    actor = attached(others, touching)
    if np.count_nonzero(actor) < 0.3 * width**2:
        return None
    near = actor & grown(touching, 4)
    normal = centre(origin) - centre(touching)
    normal /= abs(normal) + 1e-6
    before, after = median(then.flow[near]), median(now.flow[moved(near, shift) | touching])
    gained, closing = ((v * normal.conjugate()).real for v in (velocity, before))
    DEBUG.append(("why", *(np.round(x, 2) for x in (velocity, before, after, normal))))
    if gained > 0.6 * abs(velocity) and closing > 0.5 * max(gained, abs(before)):
        return Cause("pushes", thing, actor, ago, shift)
    if abs(after - velocity) < _TOGETHER * abs(velocity):
        return Cause("pushes" if gained > 0.6 * abs(velocity) else "carries", thing, actor, ago, shift)
    return None


def stop(box: Box, piece: np.ndarray, before: np.ndarray, past: Sequence[Sight]) -> Cause | None:
    """Whether a region that has come to rest was set down: it came with a larger thing, and both stopped together.

    `before` is the scenery without it.
    """
    thing, now = reframed(piece, box, whole(before)), past[-1]
    window = (box.grown(2) & whole(before)).window
    if edge_strength(now.colours[window], thing[window]) < 1.3 * edge_strength(before[window], thing[window]):
        return None
    area, travel, halted = np.count_nonzero(piece), 0j, None
    for ago, mask, velocity in _retraced(thing, past):
        travel += velocity
        if abs(travel) < 0.7:
            halted = ago, mask
        if abs(travel) > _CARRIED:
            break
    else:
        DEBUG.append(("nostop", box))
        return None
    then = past[-1 - ago]
    bearer = then.odd & (then.ids > 0) & ~grown(mask, 1)
    bearer = attached(cv2.medianBlur(bearer.view(np.uint8), 3).view(bool), grip := grown(mask, 1 + _TOUCH) & alike(then.flow, velocity))
    DEBUG.append(("stop", box, ago, area, int(bearer.sum()), int((bearer & grip).sum())))
    if halted is None or np.count_nonzero(bearer) < _BEARER * area or np.count_nonzero(bearer & grip) < 3:
        return None
    last = past[-1 - halted[0]]
    beside = last.odd & grown(halted[1], 2 + _TOUCH) & ~grown(halted[1], 1)
    if np.count_nonzero(beside) < 3 or (median(last.flow[beside]) / velocity).real > 0.5:
        return None
    return Cause("sets down", thing, bearer, ago, 0j)
