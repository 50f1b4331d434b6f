"""Tracks against lines and areas. Points are complex numbers, x + iy, in pixels."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from ...sources import Size
from ..event import Detection, Kind
from ..zones import Zone
from .observation import Observation

_MARGIN = 0.01  # Of the frame's diagonal: how far past an edge a centre must get, so that jitter does not count.
_MEMORY = 5.0  # Seconds for which a track that is out of view keeps its side,
_REACH = 0.25  # unless it comes back further than this share of the diagonal away, by a way that nobody saw.


@dataclass
class _Side:
    """Where a track stands to one line."""

    left: bool
    through: bool = False  # Whether it last changed sides between the line's ends, and not around them.


@dataclass
class _Path:
    point: complex
    time: float
    sides: dict[Zone, _Side] = field(default_factory=dict)
    areas: set[Zone] = field(default_factory=set)


class Traffic:
    def __init__(self) -> None:
        self._paths: dict[int, _Path] = {}
        self._time = -math.inf

    def reset(self) -> None:
        self._paths.clear()

    def update(self, seen: Observation, zones: Sequence[Zone]) -> Iterator[Detection]:
        """Each crossing that this frame completes, and each track that is in an area."""
        now, diagonal = seen.frame.time, math.hypot(*seen.size)
        margin = _MARGIN * diagonal
        outlines = [(zone, _corners(zone, seen.size)) for zone in zones]
        for track in seen.tracks if zones else ():
            point = complex(*track["centre"])
            path = self._paths.setdefault(track["id"], _Path(point, now))
            if path.time < self._time and abs(point - path.point) > _REACH * diagonal:
                path = self._paths[track["id"]] = _Path(point, now)
            for zone, corners in outlines:
                about = {"track": track["id"], "label": track["label"], "zone": zone.name}
                if not zone.is_line:
                    if _is_inside(path, zone, corners, point, margin) and zone.counts(track["label"]):
                        yield seen.detection(Kind.INSIDE, track, **about)
                elif _crosses(path, zone, corners, point, margin) and zone.counts(track["label"]):
                    direction = "left" if path.sides[zone].left else "right"
                    yield seen.detection(Kind.CROSSED, track, direction=direction, **about)
            path.point, path.time = point, now
        self._time = now
        self._paths = {key: path for key, path in self._paths.items() if now - path.time <= _MEMORY}


def _corners(zone: Zone, size: Size) -> list[complex]:
    return [complex(x * size[0], y * size[1]) for x, y in zone.points]


def _crosses(path: _Path, line: Zone, ends: list[complex], point: complex, margin: float) -> bool:
    # In these coordinates the line runs from 0 to 1. As y points down, its left is below the real axis.
    along = ends[1] - ends[0]
    before, after = ((each - ends[0]) / along for each in (path.point, point))
    left = after.imag < 0
    side = path.sides.setdefault(line, _Side(left))
    if left != (before.imag < 0):
        meeting = before + (after - before) * before.imag / (before.imag - after.imag)
        side.through = 0 <= meeting.real <= 1
    if left == side.left or abs(after.imag * along) < margin:
        return False
    side.left = left
    return side.through


def _is_inside(path: _Path, area: Zone, corners: list[complex], point: complex, margin: float) -> bool:
    outline = np.array([(corner.real, corner.imag) for corner in corners], np.float32)
    depth = cv2.pointPolygonTest(outline, (point.real, point.imag), measureDist=True)
    if depth >= 0:
        path.areas.add(area)
    elif depth < -margin:
        path.areas.discard(area)
    return area in path.areas
