"""The lines and areas that a user draws."""

from collections import Counter
from collections.abc import Iterable
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, TypeAdapter, ValidationError, model_validator

from .. import limits
from ..errors import UserError, explain

MOST_ZONES = 32
MOST_POINTS = 64

_THINNEST = 1e-3  # Of the frame.


def _name(text: str) -> str:
    if not (text := text.strip()) or not text.isprintable():
        raise ValueError("must be printable text, and not empty")
    return text


Name = Annotated[str, Field(max_length=limits.NAME_CHARACTERS), AfterValidator(_name)]
Fraction = Annotated[float, Field(ge=0, le=1, strict=True)]


class Zone(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    name: Name
    points: tuple[tuple[Fraction, Fraction], ...] = Field(
        min_length=2, max_length=MOST_POINTS, description="In fractions of the frame. Two are a line, more an area"
    )
    labels: tuple[Name, ...] | None = Field(default=None, description="Without them, every track counts")

    @model_validator(mode="after")
    def _has_extent(self) -> Self:
        first, *rest = (complex(*point) for point in self.points)
        along = max((point - first for point in rest), key=abs)
        if abs(along) < _THINNEST:
            raise ValueError("its points must differ")
        if not self.is_line and all(abs(((point - first) / along).imag * along) < _THINNEST for point in rest):
            raise ValueError("an area's points must not all lie on one line")
        return self

    @property
    def is_line(self) -> bool:
        return len(self.points) == 2

    def counts(self, label: str | None) -> bool:
        return not self.labels or (label or "").casefold() in map(str.casefold, self.labels)


def _distinct(zones: list[Zone]) -> list[Zone]:
    for name, count in Counter(zone.name for zone in zones).most_common(1):
        if count > 1:
            raise ValueError(f"{count} zones are called {name!r}")
    return zones


Zones = Annotated[list[Zone], Field(max_length=MOST_ZONES), AfterValidator(_distinct)]
ZONES: TypeAdapter[list[Zone]] = TypeAdapter(Zones)


def parse_zones(arguments: Iterable[str]) -> list[Zone]:
    """From the command line's `NAME=x,y,x,y[,x,y...]`."""
    try:
        return ZONES.validate_python([_parse(argument) for argument in arguments])
    except ValidationError as error:
        raise UserError(f"bad --zone: {explain(error.errors())}") from None


def _parse(argument: str) -> Zone:
    name, _, numbers = argument.rpartition("=")
    try:
        values = [float(number) for number in numbers.split(",")]
        return Zone(name=name, points=tuple(zip(values[::2], values[1::2], strict=True)))
    except ValueError as error:
        cause = f" ({explain(error.errors()[:1])})" if isinstance(error, ValidationError) else ""
        form = "NAME=x,y,x,y[,x,y...], in fractions of the frame"
        raise UserError(f"a --zone must be {form}, got {argument[:80]!r}{cause}") from None
