"""Which of the scene's changes are things that were left or taken."""

import math
from collections.abc import Iterator

from ..event import Kind, area, shared_area
from ..settings import WatchSettings
from .observation import Entry, Observation

_THINNEST = 0.012  # Of the frame's diagonal. A thinner change is an edge that the light or the camera has shifted.
_LARGER = 2.0  # A track of this many times a change's area is more than the thing: someone stands there.
_CLEAR = 2.0  # Seconds after they have gone, in which a change that was a part of them goes too.


class Changes:
    def __init__(self) -> None:
        self._attended: dict[int, float] = {}  # When each change last lay within a larger track.
        self._reported: set[int] = set()

    def update(self, seen: Observation, settings: WatchSettings) -> Iterator[Entry]:
        """One that has counted goes on counting, whoever passes."""
        now, keys = seen.frame.time, {change["key"] for change in seen.changes}
        self._attended = {key: time for key, time in self._attended.items() if key in keys}
        self._reported &= keys
        for change in seen.changes:
            key, (x0, y0, x1, y1) = change["key"], change["box"]
            if any(_covers(track, change) for track in seen.tracks):
                self._attended[key] = now
            due = change["seconds"] >= (
                settings.left_seconds if change["kind"] == Kind.LEFT else settings.taken_seconds
            )
            solid = min(x1 - x0, y1 - y0) >= _THINNEST * math.hypot(*seen.size)
            if due and solid and now - self._attended.get(key, -math.inf) >= _CLEAR:
                self._reported.add(key)
            if key in self._reported:
                yield change


def _covers(track: Entry, change: Entry) -> bool:
    own = area(change["box"])
    return area(track["box"]) > _LARGER * own and shared_area(track["box"], change["box"]) > own / 2
