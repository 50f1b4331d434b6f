"""What events are made from: one frame, and what the agent says of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ...sources import Frame, Size
from ..event import Box, Detection, Kind

if TYPE_CHECKING:
    from ownflow.agent import Agent, Fields

Entry = Mapping[str, Any]


@dataclass(frozen=True)
class Observation:
    frame: Frame
    stamp: float  # The time that events are given. Durations are measured on the frame's own clock.
    ignored: Sequence[Box] = ()
    tracks: Sequence[Entry] = ()
    changes: Sequence[Entry] = ()
    contacts: Sequence[Entry] = ()
    oddities: Sequence[Entry] = ()

    @classmethod
    def of(cls, frame: Frame, stamp: float, fields: Fields, agent: Agent) -> Observation:
        return cls(frame, stamp, agent.ignored, fields.tracks, fields.changes, fields.contacts, fields.oddities)

    @property
    def size(self) -> Size:
        height, width = self.frame.rgb.shape[:2]
        return width, height

    def detection(self, kind: Kind, entry: Entry, **more: Any) -> Detection:
        """An event that starts now, at an entry's box and with its score."""
        x0, y0, x1, y1 = (round(float(edge), 1) for edge in entry["box"])
        score = round(float(entry.get("score", 1)), 3)
        return Detection(kind=kind, start=self.stamp, score=score, box=(x0, y0, x1, y1), size=self.size, **more)
