"""`offline` events, from the states of a source."""

from ..event import Detection, Kind
from ..messages import Ended, Started

_LOST_SECONDS = 3.0  # A shorter loss is a hiccup.
_PICTURE_SECONDS = 8.0  # A busy worker may take this long to hand over its last pictures.
_BACK_SECONDS = 5.0  # A camera that drops out again sooner has not come back.


class Outages:
    def __init__(self, *, expected: bool) -> None:
        """A source that is not `expected` to send cannot be lost before it has."""
        self.online = False
        self._expected = expected
        self._lost: bool | None = None
        self._since = 0.0
        self._reason: str | None = None
        self._event: Detection | None = None

    def report(self, state: str, reason: str | None, now: float) -> None:
        if state not in ("running", "reconnecting", "failed"):
            return
        lost = state != "running"
        if lost != self._lost:
            self._lost, self._since = lost, now
        self._expected |= not lost
        self._reason = reason

    def update(self, now: float, *, awaiting_pictures: bool = False) -> Started | Ended | None:
        held, patience = now - self._since, _PICTURE_SECONDS if awaiting_pictures else _LOST_SECONDS
        if self._lost and self._expected and self._event is None and held >= patience:
            self._event = Detection(kind=Kind.OFFLINE, start=self._since, reason=self._reason)
            self.online = False
            return Started(0, self._event)
        if self._lost is False and (self._event is None or held >= _BACK_SECONDS):
            event, self._event, self.online = self._event, None, True
            return Ended(0, event.model_copy(update={"end": self._since})) if event else None
        return None
