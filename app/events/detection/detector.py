"""Finds every kind of event that shows in the frames."""

import math
from collections.abc import Hashable, Iterator
from operator import itemgetter

from ..event import Detection, Kind
from ..messages import Counted, Ended, Rules, Started
from .changes import Changes
from .episodes import Episodes
from .lens import Lens
from .observation import Observation
from .traffic import Traffic

_GAP = 3.0  # Seconds. A cut that skips more ends what was going on.
_RECOVERY = 1.0  # Seconds that the agent gets to find its bearings after the view was lost.
_HANDLING = {"pushes": "pushed", "carries": "picked up", "sets down": "set down"}  # A contact's kind, as a reason.


class Detector:
    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._episodes, self._traffic, self._lens, self._changes = Episodes(), Traffic(), Lens(), Changes()
        self._time = self._lost_at = -math.inf
        self.configure(rules)

    def configure(self, rules: Rules) -> list[Ended]:
        self._rules = rules
        return list(self._episodes.exempt(rules.usual))

    def update(self, seen: Observation) -> list[Started | Ended | Counted]:
        now, updates = seen.frame.time, list[Started | Ended | Counted]()
        if seen.frame.cut and now - self._time > _GAP:
            updates += self.interrupt()
        self._time = now
        self._lens.update(seen)
        if self._lens.trouble:
            self._lost_at = now
        blind = now - self._lost_at < _RECOVERY
        if blind or seen.frame.cut:
            self._traffic.reset()
        sightings = dict(self._sightings(seen))
        for event in self._traffic.update(seen, self._rules.zones):
            if event.kind is Kind.CROSSED:
                updates.append(self._episodes.instant(event))
            else:
                sightings[event.kind, event.zone, event.track] = event
        return [*updates, *self._episodes.update(seen, sightings, blind=blind)]

    def interrupt(self, *, for_good: bool = False) -> list[Ended]:
        """No frame follows, for now or for good."""
        return list(self._episodes.interrupt(for_good=for_good))

    @property
    def occupancy(self) -> dict[str, int]:
        return self._episodes.occupancy()

    def _sightings(self, seen: Observation) -> Iterator[tuple[Hashable, Detection]]:
        """Of several with one key, the last stands."""
        by_score = itemgetter("score")
        labels = {track["id"]: track["label"] for track in seen.tracks}
        if reason := self._lens.trouble:
            yield Kind.BLOCKED, seen.detection(Kind.BLOCKED, {"box": (0, 0, *seen.size)}, reason=reason)
        for oddity in sorted(seen.oddities, key=by_score):
            reason, signature = oddity["reason"], oddity["signature"]
            yield Kind.UNUSUAL, seen.detection(Kind.UNUSUAL, oddity, reason=reason, signatures={reason: signature})
        for track in sorted(seen.tracks, key=by_score):
            if label := track["label"]:
                yield (Kind.SEEN, label), seen.detection(Kind.SEEN, track, track=track["id"], label=label)
        for change in self._changes.update(seen, self._rules.settings):
            kind, thing = Kind(change["kind"]), change["track"]
            about = {"track": thing, "label": labels.get(thing), "since": seen.stamp - change["seconds"]}
            yield (kind, change["key"]), seen.detection(kind, change, **about)
        for contact in sorted(seen.contacts, key=by_score):
            thing, other = contact["track"], contact["other"]
            about = {"track": thing, "label": labels.get(thing), "other": other, "reason": _HANDLING[contact["kind"]]}
            yield (Kind.HANDLED, thing), seen.detection(Kind.HANDLED, contact, **about)
