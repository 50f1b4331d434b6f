"""Listing, adding, controlling and removing streams."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field

from ownflow.agent.tuning import Transport

from ..state.folder import Added
from ..streams.status import Status
from .common import Body, Named, Streams

router = APIRouter(prefix="/streams", tags=["streams"])

Region = Annotated[list[float], Field(min_length=4, max_length=4)]


class NewStream(Body):
    source: str = Field(max_length=2048, description="A camera, a URL, `browser` or `demo`", examples=["demo"])
    name: str | None = Field(None, description="By default, made from the source")
    user: str | None = Field(None, max_length=256)
    password: str | None = Field(None, max_length=256)


class Changes(Body):
    paused: bool | None = None
    learning: bool | None = Field(None, description="False freezes the weights; the fields go on")
    learning_rate: float | None = None
    lambda_a: float | None = None
    lambda_e: float | None = None
    lambda_r: float | None = None
    transport: Transport | None = None
    ignore: list[Region] | None = Field(None, description="Regions [x0, y0, x1, y1], as fractions of the frame")


@router.get("")
async def list_streams(streams: Streams) -> list[Status]:
    return [stream.status() for stream in streams]


@router.post("", status_code=201)
async def add_stream(body: NewStream, streams: Streams) -> Status:
    """The stream comes back after a restart. Files and folders come only from the command line or config."""
    stream = await streams.add(body.name, Added(source=body.source, user=body.user, password=body.password))
    return stream.status()


@router.get("/{name}")
async def read_status(stream: Named) -> Status:
    return stream.status()


@router.patch("/{name}")
async def change_stream(body: Changes, stream: Named) -> Status:
    """Pause, freeze or retune learning. If any value is refused, nothing changes."""
    tuning = body.model_dump(exclude_none=True, exclude={"paused", "learning", "ignore"})
    if tuning or body.ignore is not None:
        await stream.retune(tuning, body.ignore)
    if body.paused is not None or body.learning is not None:
        await stream.control(body.paused, body.learning)
    return stream.status()


@router.delete("/{name}", status_code=204)
async def remove_stream(name: str, streams: Streams) -> None:
    """What the stream has learned is set aside in the state folder."""
    await streams.remove(name)


@router.post("/{name}/step")
async def step_once(stream: Named) -> Status:
    """Take one frame while paused."""
    await stream.step()
    return stream.status()


@router.post("/{name}/reset")
async def reset(
    stream: Named, pretrained: Annotated[bool, Query(description="False starts from random weights")] = True
) -> Status:
    """Start learning again. The old state is set aside, and ignored regions stay."""
    await stream.replace(None, pretrained)
    return stream.status()
