"""An event, as it is detected and as it is published."""

from enum import StrEnum
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

Box = tuple[float, float, float, float]
Direction = Literal["left", "right"]


def area(box: Box) -> float:
    return max(box[2] - box[0], 0) * max(box[3] - box[1], 0)


def shared_area(a: Box, b: Box) -> float:
    return area((max(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), min(a[3], b[3])))


class Kind(StrEnum):
    UNUSUAL = "unusual"
    LEFT = "left"
    TAKEN = "taken"
    BLOCKED = "blocked"
    SEEN = "seen"
    HANDLED = "handled"
    CROSSED = "crossed"
    INSIDE = "inside"
    OFFLINE = "offline"


class Facts(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    kind: Kind
    start: float
    end: float | None = Field(default=None, description="Null while it lasts")
    score: float = Field(default=1.0, description="The highest so far")
    box: Box | None = Field(default=None, description="x0, y0, x1, y1 at the moment of the snapshot")
    size: tuple[int, int] | None = Field(default=None, description="The working size, in whose pixels `box` is")
    track: int | None = None
    label: str | None = None
    zone: str | None = None
    direction: Direction | None = None
    other: int | None = Field(default=None, description="The track that acts on `track`")
    reason: str | None = None
    since: float | None = Field(default=None, description="When the thing was left or taken")

    @property
    def place(self) -> Box | None:
        """`box` in fractions of the frame."""
        if not (self.box and self.size):
            return None
        (x0, y0, x1, y1), (width, height) = self.box, self.size
        return x0 / width, y0 / height, x1 / width, y1 / height

    def describe(self) -> str:
        thing = self.label or "Something"
        return {
            Kind.UNUSUAL: f"Unusual: {self.reason}",
            Kind.LEFT: f"{thing} was left",
            Kind.TAKEN: f"{thing} was taken",
            Kind.BLOCKED: f"The camera is {self.reason}",
            Kind.SEEN: f"{thing} is in view",
            Kind.HANDLED: f"{thing} was {self.reason}",
            Kind.CROSSED: f"{thing} crossed {self.zone}, to its {self.direction}",
            Kind.INSIDE: f"{thing} is in {self.zone}",
            Kind.OFFLINE: "The camera is offline",
        }[self.kind]


class Detection(Facts):
    signatures: dict[str, Any] = {}  # For each reason of an `unusual` event, what the agent knows its like by.


class Event(Facts):
    id: int
    stream: str
    text: str = Field(description="The event in a few words")
    snapshot: bool = Field(default=False, description="Whether it has a snapshot and a thumbnail")
    clip: bool = Field(default=False, description="Whether it has a clip yet")
    usual: bool = Field(default=False, description="Whether it was marked as usual")

    @classmethod
    def of(cls, facts: Facts, **own: Any) -> Event:
        return cls(**vars(facts), text=facts.describe(), **own)


class Announcement(Event):
    """An event's start or end, as the socket, MQTT and webhooks send it."""

    phase: Literal["start", "end"]
    position: int  # In the journal of all starts and ends.


class PictureNames(NamedTuple):
    snapshot: str
    thumbnail: str
    clip: str


def picture_names(event: int) -> PictureNames:
    return PictureNames(f"{event}.jpg", f"{event}.thumbnail.jpg", f"{event}.mp4")
