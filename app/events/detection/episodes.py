"""Turns what holds in some frames and not in others into events that start once and end once."""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

from ..event import Detection, Kind
from ..messages import Counted, Ended, Started
from .observation import Observation
from .usual import is_usual


class Timing(NamedTuple):
    """An event starts once it has held for so many frames and seconds, and ends after `linger` seconds without."""

    frames: int
    seconds: float
    linger: float


_TIMINGS = {
    Kind.UNUSUAL: Timing(2, 0.1, 3.0),
    Kind.LEFT: Timing(1, 0.0, 5.0),
    Kind.TAKEN: Timing(1, 0.0, 5.0),
    Kind.BLOCKED: Timing(2, 2.0, 2.0),
    Kind.SEEN: Timing(2, 0.4, 5.0),
    Kind.HANDLED: Timing(1, 0.0, 3.0),
    Kind.INSIDE: Timing(2, 0.25, 2.0),
}
_LASTING = (Kind.LEFT, Kind.TAKEN, Kind.BLOCKED)  # These are likely to hold still, after a gap in the frames.
_BLINK = 0.5  # Seconds. A longer absence makes a start count anew, and a track no longer an occupant.


@dataclass
class _Episode:
    event: Detection
    first: float
    last: float
    last_stamp: float
    hits: int = 0
    misses: int = 0  # In a row.
    confirmed: bool = False
    number: int | None = None  # Only while it is being reported.

    def absent(self, now: float, seconds: float) -> bool:
        """A slow camera may miss a thing for one frame, however long that takes."""
        return self.misses > 1 and now - self.last > seconds

    def extend(self, sighting: Detection, now: float) -> None:
        """Until the start, the newest facts stand, so that they match the snapshot."""
        known = self.event
        stronger = sighting.score > known.score
        signatures = known.signatures | sighting.signatures if stronger else sighting.signatures | known.signatures
        # A signature covers its oddity's path so far, so the latest says most, unless it is of another thing.
        signatures |= {f"{reason}, last": signature for reason, signature in sighting.signatures.items()}
        facts = {"start": known.start, "score": max(known.score, sighting.score), "signatures": signatures}
        self.event = (known if self.confirmed else sighting).model_copy(update=facts)
        self.last, self.last_stamp = now, sighting.start
        self.hits, self.misses = self.hits + 1, 0


class Episodes:
    def __init__(self) -> None:
        self._episodes: dict[Hashable, _Episode] = {}
        self._usual: Sequence[Detection] = ()
        self._numbers = count(1)
        self._now = 0.0

    def update(
        self, seen: Observation, sightings: Mapping[Hashable, Detection], *, blind: bool
    ) -> Iterator[Started | Ended]:
        """`sightings` has a lasting key for all that holds in this frame. While `blind`, only `blocked` starts."""
        now = self._now = seen.frame.time
        for key, episode in list(self._episodes.items()):
            episode.misses += key not in sightings
            if episode.absent(now, _TIMINGS[episode.event.kind].linger if episode.confirmed else _BLINK):
                yield from self._end(self._episodes.pop(key))
        for key, sighting in sightings.items():
            episode = self._episodes.get(key) or _Episode(sighting, now, now, seen.stamp)
            if blind and not episode.confirmed and sighting.kind is not Kind.BLOCKED:
                continue
            self._episodes[key] = episode
            episode.extend(sighting, now)
            timing = _TIMINGS[sighting.kind]
            if not episode.confirmed and episode.hits >= timing.frames and now - episode.first >= timing.seconds:
                episode.confirmed = True
                if not is_usual(episode.event, self._usual):
                    episode.number = next(self._numbers)
                    yield Started(episode.number, episode.event)

    def instant(self, event: Detection) -> Started | Counted:
        event = event.model_copy(update={"end": event.start})
        return Counted(event) if is_usual(event, self._usual) else Started(next(self._numbers), event)

    def exempt(self, usual: Sequence[Detection]) -> Iterator[Ended]:
        """Ends what has become usual. What no longer is starts again."""
        self._usual = usual
        for key, episode in list(self._episodes.items()):
            if is_usual(episode.event, usual):
                yield from self._end(episode)
            elif episode.confirmed and episode.number is None:
                del self._episodes[key]

    def interrupt(self, *, for_good: bool) -> Iterator[Ended]:
        for key, episode in list(self._episodes.items()):
            if for_good or not episode.confirmed or episode.event.kind not in _LASTING:
                yield from self._end(self._episodes.pop(key))

    def occupancy(self) -> dict[str, int]:
        present = (each for each in self._episodes.values() if each.confirmed and not each.absent(self._now, _BLINK))
        return dict(Counter(episode.event.zone for episode in present if episode.event.zone))

    def _end(self, episode: _Episode) -> Iterator[Ended]:
        number, episode.number = episode.number, None
        if number is not None:
            yield Ended(number, episode.event.model_copy(update={"end": max(episode.last_stamp, episode.event.start)}))
