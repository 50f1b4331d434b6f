"""What belongs to a stream's camera rather than to what it has learned, and so outlives a reset or an upload."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from ownflow.agent import Tuning

from ..sources import SourceSpec, parse_source

MOST_REGIONS = 64


def _region(corners: list[float]) -> list[float]:
    if len(corners) != 4:
        raise ValueError("must be four numbers: left, top, right and bottom")
    left, top, right, bottom = corners
    if not all(0 <= corner <= 1 for corner in corners):
        raise ValueError("must lie inside the picture, which goes from 0 to 1 each way")
    if left >= right or top >= bottom:
        raise ValueError("must have some width and height, with left before right and top before bottom")
    return corners


def _tuning(stored: dict[str, Any]) -> dict[str, Any]:
    Tuning.from_stored(stored)
    return stored


Regions = Annotated[list[Annotated[list[float], AfterValidator(_region)]], Field(max_length=MOST_REGIONS)]


class Camera(BaseModel):
    """A source as the API received it, so it may hold a password."""

    source: str = Field(repr=False)
    user: str | None = Field(default=None, repr=False)
    password: str | None = Field(default=None, repr=False)
    certificate: str | None = None

    def spec(self) -> SourceSpec:
        return parse_source(**self.model_dump(exclude={"source"}), text=self.source, allow_files=False)


class Correction(BaseModel):
    """Takes the place of a configured source, until the configuration itself is changed."""

    of: str  # A digest of the configured source.
    camera: Camera


class Profile(BaseModel):
    """Format 1 had only `added`, `paused` and `learning`, and kept the tuning and regions in the checkpoints."""

    model_config = ConfigDict(frozen=True)

    format: Literal[1, 2] = 2
    added: Camera | None = None  # Only a stream that was added through the API comes back by itself.
    correction: Correction | None = None
    removed: bool = False
    paused: bool = False
    learning: bool = True
    tuning: Annotated[dict[str, Any], AfterValidator(_tuning)] = {}
    ignore: Regions = []
    scrubbed: bool = True  # False while a stored picture may still show what is now ignored.
    unused_id: int = Field(default=1, ge=1)  # No track has had this id, or any above it.
