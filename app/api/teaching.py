"""Teaching by clicks. A change is on disk before it is acknowledged."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query
from pydantic import Field

from ..worker.messages import Forget, Hold, Taught, Teach, Undo
from .common import Body, Named

router = APIRouter(prefix="/streams/{name}", tags=["teaching"])


class Click(Body):
    label: str = Field(description="`background` corrects a mistake", examples=["cup"])
    x: float
    y: float
    by: Literal["look", "role"] = "look"
    seq: int | None = Field(None, description="The frame that was clicked; by default, the current one")


class Held(Body):
    seq: int


@router.get("/labels")
async def list_labels(stream: Named) -> Taught:
    """A label's position is its value in the `labels` field. A removed one leaves null."""
    return stream.taught()


@router.post("/labels")
async def teach(click: Click, stream: Named) -> Taught:
    return await stream.change(Teach(click.label, click.x, click.y, click.by, click.seq), Undo())


@router.delete("/labels")
async def forget(stream: Named, label: Annotated[str, Query(description="The label to forget")]) -> Taught:
    return await stream.change(Forget(label), None)


@router.post("/labels/undo")
async def undo(stream: Named) -> Taught:
    """Take back the last click."""
    return await stream.change(Undo(), None)


@router.post("/hold", status_code=204)
async def hold(body: Held, stream: Named) -> None:
    """Keep a recent frame teachable while the user thinks of a name. The newest eight holds are kept."""
    await stream.ask(Hold(body.seq))
