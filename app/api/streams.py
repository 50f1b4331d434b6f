"""Listing, adding, controlling and removing streams."""

from typing import Annotated

from fastapi import APIRouter
from pydantic import Field

from ownflow.agent.tuning import Transport

from ..state.profile import Camera, Regions
from ..streams.status import Status
from ..worker.messages import StepOnce
from .common import Body, Named, Streams

router = APIRouter(prefix="/streams", tags=["streams"])

_CONTROLS = {"paused", "learning", "ignore"}

Source = Annotated[str, Field(max_length=2048)]


class Login(Body):
    user: str | None = Field(None, max_length=256)
    password: str | None = Field(None, max_length=256)
    certificate: str | None = Field(None, description="A SHA-256 fingerprint, or PEM text, to trust for this camera")


class NewStream(Login):
    source: Source = Field(description="A camera, a URL, `browser` or `demo`", examples=["demo"])
    name: str | None = Field(None, description="By default, made from the source")


class Changes(Login):
    source: Source | None = Field(None, description="A network camera's new address. What was learned stays")
    paused: bool | None = None
    learning: bool | None = Field(None, description="False freezes the weights; the fields go on")
    learning_rate: float | None = None
    lambda_a: float | None = None
    lambda_e: float | None = None
    lambda_r: float | None = None
    weights: dict[str, float | None] | None = Field(None, description="Of the other loss terms; null is the default")
    transport: Transport | None = None
    ignore: Regions | None = Field(None, description="Regions [x0, y0, x1, y1], as fractions of the frame")


@router.get("")
async def list_streams(streams: Streams) -> list[Status]:
    return [stream.status() for stream in streams]


@router.post("", status_code=201)
async def add_stream(body: NewStream, streams: Streams) -> Status:
    """The stream comes back after a restart. Files and folders come only from the command line or config."""
    stream = await streams.add(body.name, Camera(**body.model_dump(exclude={"name"})))
    return stream.status()


@router.get("/{name}")
async def read_status(stream: Named) -> Status:
    return stream.status()


@router.patch("/{name}")
async def change_stream(body: Changes, stream: Named) -> Status:
    """Pause, freeze, retune, or correct the camera. If any value is refused, nothing changes."""
    given = {key: value for key, value in body if value is not None}
    controls, camera = (
        {key: given.pop(key) for key in given.keys() & keys} for keys in (_CONTROLS, Camera.model_fields)
    )
    await stream.adjust(controls, tuning=given, camera=camera)
    return stream.status()


@router.delete("/{name}", status_code=204)
async def remove_stream(name: str, streams: Streams) -> None:
    """What it has learned is set aside, or kept in place if the stream was not added through the API."""
    await streams.remove(name)


@router.post("/{name}/step")
async def step_once(stream: Named) -> Status:
    """Take one frame while paused."""
    await stream.ask(StepOnce())
    return stream.status()


@router.post("/{name}/retry")
async def retry(stream: Named) -> Status:
    """Try the camera now, without waiting out the pause that follows a refused login."""
    stream.retry()
    return stream.status()
