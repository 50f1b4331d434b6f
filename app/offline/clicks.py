"""`--click`: teaching at a given frame."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from ..errors import UserError
from ..sources import Size

if TYPE_CHECKING:
    from ownflow.agent import Agent

_NUMBER = r"[0-9]{1,6}(?:\.[0-9]*)?"
_PLACE = re.compile(
    rf"(?:(?P<video>[1-9][0-9]{{0,8}}):)?(?P<frame>[0-9]{{1,12}})(?P<points>(?:,{_NUMBER},{_NUMBER}){{1,2}})"
    r"(?:,(?P<by>look|instance|role))?"
)


@dataclass(frozen=True)
class Click:
    text: str
    label: str
    video: int  # From 1.
    frame: int
    points: tuple[float, ...]  # x and y in working-size pixels: of the click, or of a box's two corners.
    by: Any

    @classmethod
    def parse(cls, text: str) -> Self:
        label, _, rest = text.rpartition("=")
        if not label.strip() or not (place := _PLACE.fullmatch(rest.replace(" ", ""))):
            form = "LABEL=FRAME,X,Y, or in full LABEL=[VIDEO:]FRAME,X,Y[,X1,Y1][,look|instance|role]"
            raise UserError(f"a --click must be {form}, got {text[:80]!r}")
        points = tuple(map(float, place["points"][1:].split(",")))
        click = cls(text, label.strip(), int(place["video"] or 1), int(place["frame"]), points, place["by"] or "look")
        if len(points) == 4 and not (points[0] < points[2] and points[1] < points[3]):
            raise click.refusal("a box goes from its top left corner to its bottom right")
        return click

    def refusal(self, cause: object) -> UserError:
        return UserError(f"cannot use --click {self.text[:80]!r}: {cause}")

    def check(self, size: Size) -> None:
        """Whether the agent will take it, so that no run ends on a slip after hours."""
        from ownflow.agent.teaching.clicks import checked_name

        (width, height), (x, y), (right, bottom) = size, self.points[:2], self.points[-2:]
        if x >= width or y >= height or right > width or bottom > height:
            raise self.refusal(f"it lies outside the working size, {width}x{height}, in whose pixels clicks are given")
        try:
            checked_name(self.label)
        except ValueError as error:
            raise self.refusal(error) from None

    def teach(self, agent: Agent) -> int:
        """The thing's id."""
        (x0, y0), (x1, y1) = self.points[:2], self.points[-2:]
        box = (x0, y0, x1, y1) if len(self.points) == 4 else None
        try:
            return agent.teach(self.label, (x0 + x1) / 2, (y0 + y1) / 2, by=self.by, box=box)
        except ValueError as error:
            raise self.refusal(error) from None
