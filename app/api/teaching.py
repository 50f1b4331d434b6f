"""Teaching by clicks. A change is on disk before it is acknowledged."""

from dataclasses import dataclass
from typing import Annotated, Literal, Self

from fastapi import APIRouter, Query, Response
from pydantic import Field, Strict, model_validator

from ..worker.messages import Click, Forget, Hold, Redo, Taught, Teach, Undo
from .common import Body, Named, binary

router = APIRouter(prefix="/streams/{name}", tags=["teaching"])

_MOST_POINTS = 32

Box = Annotated[tuple[float, float, float, float], Strict(False)]  # JSON has no tuples.
Point = Annotated[tuple[float, float, bool], Strict(False)]
Expect = Annotated[str | None, Query(description="Refuse unless this is what the list says that it would change")]


class Place(Body):
    x: float | None = Field(None, description="With a box, its centre by default")
    y: float | None = None
    box: Box | None = Field(None, description="x0, y0, x1, y1 around the thing")
    points: list[Point] = Field([], max_length=_MOST_POINTS, description="x, y, and whether it is part of the thing")
    extent: Literal["whole", "part"] | None = None
    seq: int | None = Field(None, description="The frame that was clicked; by default, the current one")

    @model_validator(mode="after")
    def _has_a_point(self) -> Self:
        if self.box and self.x is None and self.y is None:
            left, top, right, bottom = self.box
            self.x, self.y = (left + right) / 2, (top + bottom) / 2
        if self.x is None or self.y is None:
            raise ValueError("x and y are required, unless a box is given alone")
        return self

    def click(self) -> Click:
        assert self.x is not None and self.y is not None
        return Click(self.x, self.y, self.seq, self.box, self.points, self.extent)


class Naming(Place):
    label: str = Field(description="`background` corrects a mistake", examples=["cup"])
    by: Literal["look", "instance", "role"] = Field("look", description="This kind, this one, or what it does")


class Preview(Place):
    quick: bool = Field(False, description="A first outline, without waiting for the click model")


class Held(Body):
    seq: int


@dataclass(frozen=True)
class TaughtThing(Taught):
    id: int = 0  # In the field `instances`.


@router.get("/labels")
async def list_labels(stream: Named) -> Taught:
    """A label's position is its value in the `labels` field. A removed one leaves null."""
    return stream.taught()


@router.post("/labels")
async def teach(body: Naming, stream: Named) -> TaughtThing:
    """Answers with the thing's `id`. Its first outline shows at once, and the final one when none is `pending`."""
    thing = await stream.change(Teach(body.label, body.by, body.click()), Undo())
    return TaughtThing(**vars(stream.taught()), id=thing)


@router.post("/outline", response_class=Response, responses={200: binary("image/png")})
async def outline(body: Preview, stream: Named) -> Response:
    """What this click would teach: 255 inside, 0 outside. Nothing changes."""
    return Response(await stream.outline(body.click(), quick=body.quick), media_type="image/png")


@router.delete("/labels")
async def forget(stream: Named, label: Annotated[str, Query(description="The label to forget")]) -> Taught:
    await stream.change(Forget(label), Undo())
    return stream.taught()


@router.post("/labels/undo")
async def undo(stream: Named, expect: Expect = None) -> Taught:
    """Take back the last click or removal."""
    await stream.change(Undo(expect), Redo())
    return stream.taught()


@router.post("/labels/redo")
async def redo(stream: Named, expect: Expect = None) -> Taught:
    await stream.change(Redo(expect), Undo())
    return stream.taught()


@router.post("/hold", status_code=204)
async def hold(body: Held, stream: Named) -> None:
    """Keep a recent frame teachable while the user thinks of a name. The newest eight holds are kept."""
    await stream.ask(Hold(body.seq))
