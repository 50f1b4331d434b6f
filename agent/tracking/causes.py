"""Evidence of cause: a thing starts or stops, with another at its side whose motion accounts for that.

Overlap in the picture is no evidence. Masks cover the whole grid of `scenery`, and `past` ends with the newest frame.
"""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import cv2
import numpy as np

from .boxes import bounds, grown, pieces, reframed, whole
from .layer import median
from .scenery import LEAST, SLOW, Scenery, Sight, as_pairs, contrast, despeckled, differ

Kind = Literal["pushes", "carries", "sets down"]

_STARTED = 1.3, 6.0  # Cells that a thing has gone when its start is judged. The flow's errors add up over more.
_REST = 0.3  # Seconds for which it has to have lain still. A leaf only passes through its usual place.
_TOUCH = 2  # Cells between two things that touch, for the blur of both borders.
_TOGETHER = 0.4  # Two things move as one if their velocities differ by less than this share.
_AWAY = 0.6  # The least cosine between a pushed thing's course and the line from the point of contact.
_ARRIVED = 0.5  # An actor has come from at least this many of the thing's widths away. A limb has not.
_BORNE = 4.0  # Cells over which a thing that is set down has moved with its bearer.
_BEARER = 1.5, 0.5  # The least area of a bearer against its load's: if all in view, and if it reaches into the frame.
_COVERED = 0.75  # The share of a place and its rim that lies under a mover when it is out of sight.
_HIDER = 5.0  # The least area of that mover against the thing's.
_CRISP = 30.0  # Grey levels of contrast along a thing's outline. A shadow has less.
_SHARPER = 1.3  # A region's outline is this much stronger in the picture that shows the thing.


class Cause(NamedTuple):
    """What one thing did to another, with both masks as they were in `sight`."""

    kind: Kind
    sight: Sight
    thing: np.ndarray
    actor: np.ndarray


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
    numbers = np.asarray(labels, np.int32)
    kept[numbers[seeds & region]] = True
    return kept.take(numbers)


def lifted(scenery: Scenery, now: Sight, known: np.ndarray) -> Iterator[tuple[np.ndarray, complex]]:
    """The mask and shift of each moving region that looks like a piece of the scenery moved on, and is not `known`."""
    distance, speed = np.abs(now.shift), np.abs(now.flow)
    begun = (distance > _STARTED[0]) & (distance < _STARTED[1] + speed) & (speed > SLOW) & ~known
    if np.count_nonzero(begun & now.odd) < LEAST / 2:
        return
    origins = cv2.remap(scenery.picture, scenery.grid - as_pairs(now.shift), None, cv2.INTER_LINEAR)
    begun &= ~differ(now.colours, origins)
    for box, piece in pieces(despeckled(begun), LEAST):
        window = box.window
        telling = piece & begun[window] & now.odd[window]
        if np.count_nonzero(telling) < LEAST / 2:
            continue
        extent = hull(telling, 1)  # Plain ground fits any shift, so the thing ends where the evidence does.
        thing = piece & extent
        here, area = now.colours[window], np.count_nonzero(thing)
        shifted, in_place = (_error(here, other[window], thing) for other in (origins, scenery.picture))
        if area >= max(LEAST, 0.6 * np.count_nonzero(extent)) and shifted < 0.5 * in_place:
            thing = reframed(thing, box, whole(begun))
            if contrast(now.colours, thing) > _CRISP:
                yield thing, median(now.shift[window][telling])


def hull(mask: np.ndarray, margin: int) -> np.ndarray:
    corners = cv2.convexHull(cv2.findNonZero(mask.view(np.uint8)))
    return grown(cv2.fillConvexPoly(np.zeros(mask.shape, np.uint8), corners, (1,)).view(bool), margin)


def _error(picture: np.ndarray, other: np.ndarray, mask: np.ndarray) -> float:
    return cv2.norm(picture, other, cv2.NORM_L1, mask.view(np.uint8))


def _retraced(thing: np.ndarray, sights: Sequence[Sight], sign: int) -> Iterator[tuple[Sight, np.ndarray, complex]]:
    """Each frame with the thing's mask and velocity in it. `sign` is -1 if the frames run back in time."""
    offset, middle = 0j, centre(thing)
    for sight in sights:
        if not (mask := moved(thing, offset)).any():
            return
        velocity = median(sight.flow[mask])
        yield sight, mask, velocity
        offset += sign * (velocity + sight.camera_at(middle + offset))


def _tracked(sight: Sight, but: np.ndarray) -> np.ndarray:
    """What belongs to some track and is no part of the scenery."""
    return despeckled(sight.odd & (sight.ids > 0) & ~but)


def actor_of(thing: np.ndarray, velocity: complex, sight: Sight, vacated: np.ndarray | bool = False) -> np.ndarray:
    """Whatever else touches a thing and moves with it there."""
    others = _tracked(sight, grown(thing | vacated, 1))
    return attached(others, grown(thing, 1 + _TOUCH) & alike(sight.flow, velocity))


def why_started(thing: np.ndarray, shift: complex, past: Sequence[Sight]) -> Cause | None:
    """What set a thing in motion that has just gone `shift` from its place, if another did."""
    now, way = past[-1], _retraced(thing, past[::-1], -1)
    if (start := _start(way, shift)) is None:
        return None
    then, origin = start
    width, velocity = np.count_nonzero(thing) ** 0.5, median(now.flow[thing])
    others = _tracked(then, origin) & (np.abs(then.shift) > _ARRIVED * width)
    touching = others & grown(origin, _TOUCH + 1 + int(abs(velocity)))
    if np.count_nonzero(touching) < 3 or not _was_at_rest(way):
        return None
    actor = attached(others, touching)
    near = actor & grown(touching, 3)
    later = moved(near, shift) & now.odd & ~grown(thing, 1)
    if np.count_nonzero(actor) < 0.3 * width**2 or not later.any():
        return None
    before, follower = median(then.flow[near]), attached(_tracked(now, thing), later)
    normal = centre(origin) - centre(touching)
    gained, closing = ((v * normal.conjugate()).real / (abs(normal) + 1e-6) for v in (velocity, before))
    away = gained > _AWAY * abs(velocity)
    struck = away and closing > _AWAY * max(gained, abs(before))
    gripped = (others & grown(origin, _TOUCH + 1)).any() and abs(before) < (1 + _TOGETHER) * abs(velocity)
    # An arm that swings has the thing's velocity only at the hand, and an actor that turns has it only as a whole.
    slip = min(abs(median(now.flow[part]) - velocity) for part in (later, later | follower))
    if struck or (gripped and slip < _TOGETHER * abs(velocity)):
        return Cause("pushes" if away else "carries", now, thing, follower)
    return None


def _start(way: Iterator[tuple[Sight, np.ndarray, complex]], shift: complex) -> tuple[Sight, np.ndarray] | None:
    """Goes back along a thing's way to the last frame before it had left its place."""
    for sight, mask, velocity in way:
        if abs(shift) < 0.5:
            return sight, mask
        shift -= velocity
    return None


def _was_at_rest(way: Iterator[tuple[Sight, np.ndarray, complex]]) -> bool:
    seconds = path = 0.0
    for sight, mask, velocity in way:
        seconds, path = seconds + sight.seconds, path + abs(velocity)
        if path > 1 or np.mean(sight.odd[mask]) > 0.3:
            return False
        if seconds > _REST:
            return True
    return False


def why_changed(region: np.ndarray, before: np.ndarray, past: Sequence[Sight]) -> list[Cause]:
    """What brought or took the thing of a region that has settled, if another did. `before` is the former scenery.

    This comes late, but with the thing's whole outline. It gives the moment of the contact, and then the thing at rest.
    """
    now, earlier = (contrast(picture, region) for picture in (past[-1].colours, before))
    if now > _SHARPER * earlier:
        cause = _why_stopped(region, past) or (now > 2 * _CRISP and _why_hidden("sets down", _places(region, past)))
        at_rest = past[-1], region
    elif earlier > _SHARPER * now:
        places = _places(region, past)
        shown = [index for index, (sight, place) in enumerate(places) if np.mean(sight.odd[place]) < 0.1]
        if not shown:
            return []
        last = len(past) - len(places) + shown[-1] + 1
        cause = _why_gone(places[shown[-1]][1], last, past)
        cause = cause or (earlier > 2 * _CRISP and _why_hidden("carries", places[shown[-1] :]))
        at_rest = places[shown[0]]
    else:
        return []
    return [cause, Cause(cause.kind, *at_rest, np.zeros_like(region))] if cause else []


def _places(region: np.ndarray, past: Sequence[Sight]) -> list[tuple[Sight, np.ndarray]]:
    """The last frames, for as long as the camera has had a place in view, each with its mask of that place."""
    places, offset, middle = [], 0j, centre(region)
    for sight in past[::-1]:
        if not (place := moved(region, offset)).any():
            break
        places.append((sight, place))
        offset -= sight.camera_at(middle + offset)
    return places[::-1]


def _why_hidden(kind: Kind, places: Sequence[tuple[Sight, np.ndarray]]) -> Cause | None:
    """A small thing is handled out of sight: it comes or goes while a far larger one covers its place."""
    for sight, place in places[::-2]:
        around = grown(place, _TOUCH)
        if np.mean(sight.odd[around]) > _COVERED and np.mean(np.abs(sight.flow[around]) > 3 * SLOW) > _COVERED:
            cover = attached(_tracked(sight, place) & (np.abs(sight.flow) > 3 * SLOW), around)
            if np.count_nonzero(cover) > _HIDER * np.count_nonzero(place):
                return Cause(kind, sight, np.zeros_like(place), cover)
    return None


def _why_gone(origin: np.ndarray, last: int, past: Sequence[Sight]) -> Cause | None:
    """`last` is the first frame that no longer showed the thing in its place."""
    first, shift = max(last - 4, 0), 0j
    for index, (_, mask, velocity) in enumerate(_retraced(origin, past[first:], 1), first):
        shift += velocity
        if abs(shift) > 2 * _STARTED[0] and index >= last:
            return why_started(moved(mask, velocity), shift, past[: index + 1])
    return None


def _why_stopped(thing: np.ndarray, past: Sequence[Sight]) -> Cause | None:
    """A thing is set down if it came with a larger one, which stopped with it and has since left."""
    travel, halted = 0j, None
    for then, mask, velocity in _retraced(thing, past[::-1], -1):
        travel += velocity
        if abs(travel) < 0.3 or halted is None:
            halted = then, mask
        if abs(travel) > _BORNE:
            break
    else:
        return None
    bearer = actor_of(mask, velocity, then)
    box = bounds(bearer)
    reaches_in = box.grown(1) & whole(bearer) != box.grown(1)
    if np.count_nonzero(bearer) < _BEARER[reaches_in] * np.count_nonzero(thing):
        return None
    hand = moved(bearer & grown(mask, 6), centre(thing) - centre(mask))
    expected = moved(then.colours, centre(thing) - centre(mask))
    stayed = not hand.any() or np.mean(differ(past[-1].colours, expected)[hand]) < 0.5
    beside = halted[0].odd & grown(halted[1], 2 + _TOUCH) & ~grown(halted[1], 1)
    went_on = np.count_nonzero(beside) < 3 or (median(halted[0].flow[beside]) / velocity).real > 0.6
    return None if stayed or went_on else Cause("sets down", then, mask, bearer)
