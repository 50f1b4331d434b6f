"""Gives each event its pictures."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from ..detection.observation import Observation
from ..messages import Ended, Filmed, Parting, Started, Update
from ..settings import WatchSettings
from .film import Film
from .stills import Photographer

_TAIL = 2.0  # Seconds of a clip after its event's end.
_SLACK = 5.0  # Seconds by which an event may be confirmed after its start.


@dataclass
class _Span:
    """On the frames' clock."""

    start: float
    end: float


class Recorder:
    def __init__(self, settings: WatchSettings) -> None:
        self._settings = settings
        self._film: Film | None = None
        self._spans: dict[int, _Span] = {}
        self._newest: Observation | None = None

    def update(self, seen: Observation, updates: Iterable[Update]) -> list[Update]:
        """`updates` with stills for each start, and with the clips that are now complete."""
        if not self._settings.pictures:
            return list(updates)
        now, clips, self._newest = seen.frame.time, list[Filmed](), seen
        if self._film is None or self._film.layout != (seen.size, seen.ignored):
            clips = self.finish()  # Earlier frames may show what is ignored now, so no later clip has them.
            self._film = Film(seen.size, seen.ignored, self._reach)
        self._film.add(seen.frame.rgb, now)
        updates = [*clips, *self._photograph(seen, updates), *self._cut(now)]
        return sorted(updates, key=lambda update: isinstance(update, Ended))  # So a clip is there when its end is told.

    def parting(self) -> Parting | None:
        if not (self._film and self._newest):
            return None
        seen, now = self._newest, self._newest.frame.time
        return Parting(seen.stamp, Photographer(seen).stills(), self._film.clip(now - self._settings.lead_seconds, now))

    def finish(self) -> list[Filmed]:
        """The clips that are under way, as far as they have got. What was filmed is then forgotten."""
        clips, self._film = self._cut(math.inf), None
        return clips

    @property
    def _reach(self) -> float:
        settings = self._settings
        longest = max(settings.clip_seconds, settings.left_seconds, settings.taken_seconds)
        return settings.lead_seconds + longest + _SLACK

    def _photograph(self, seen: Observation, updates: Iterable[Update]) -> Iterator[Update]:
        settings, photographer, offset = self._settings, Photographer(seen), seen.frame.time - seen.stamp
        for update in updates:
            if isinstance(update, Started):
                moment = offset + (update.event.start if update.event.since is None else update.event.since)
                moment = max(moment, seen.frame.time - self._reach + settings.lead_seconds)
                update = replace(update, stills=photographer.stills(update.event.place))
                self._spans[update.number] = _Span(moment - settings.lead_seconds, moment + settings.clip_seconds)
            if isinstance(update, Started | Ended) and update.event.end is not None and update.number in self._spans:
                span = self._spans[update.number]
                span.end = min(span.end, offset + update.event.end + _TAIL)
            yield update

    def _cut(self, now: float) -> list[Filmed]:
        if (film := self._film) is None:
            return []
        due = {number: span for number, span in self._spans.items() if span.end <= now}
        self._spans = {number: span for number, span in self._spans.items() if number not in due}
        return [Filmed(number, film.clip(span.start, span.end)) for number, span in due.items()]
