"""Reading the fields of the current frame, or of a recent one."""

import asyncio
import sys
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel

from ownflow.agent.catalogue import CATALOGUE, FieldSpec, Kind

from ..streams.feed import to_message
from ..streams.stream import Stream
from ..worker import products
from ..worker.messages import Frame, Probe, Tick, Timeline
from .common import BINARY, Named, binary

router = APIRouter(prefix="/streams/{name}", tags=["fields"])

DEFAULT_FIELDS = "flow"

Format = Literal["npy", "png", "json", "flo", "jpeg"]
FieldList = Annotated[str, Query(description="Names, with commas between", examples=["frame.jpeg,flow"])]

Seq = Annotated[int | None, Query(description="One of the frames in the status's `held`; by default, the current one")]

_MEDIA_TYPES = {"png": "image/png", "jpeg": "image/jpeg", "json": "application/json"}


class FieldEntry(BaseModel):
    name: str
    kind: Kind
    shape: list[int] | None
    stride: int
    type: str
    unit: str
    meaning: str
    channel_names: list[str]


class Track(BaseModel):
    id: int
    label: str | None
    box: list[float]
    centre: list[float]
    velocity: list[float]
    area: int
    score: float
    affordance: float
    role: str | None


class Thing(Track):
    label: str
    index: int


def _entry(spec: FieldSpec, size: tuple[int, int] | None) -> FieldEntry:
    shape = list(spec.shape(size[1], size[0])) if size else None
    return FieldEntry.model_validate(vars(spec) | {"shape": shape, "type": spec.dtype})


def _respond(frame: Frame, content: bytes | memoryview, media_type: str) -> Response:
    headers = {"X-Seq": str(frame.seq), "X-Captured-At": repr(frame.captured_at), "X-Dt": repr(frame.dt)}
    return Response(content, media_type=media_type, headers=headers)


@router.get("/fields")
async def list_fields(stream: Named) -> list[FieldEntry]:
    """The catalogue. Shapes are null until the first frame has set the working size."""
    size = stream.status().size
    return [_entry(spec, size) for spec in CATALOGUE.values()]


@router.get("/fields/{field}", response_class=Response, responses={200: binary(BINARY, *_MEDIA_TYPES.values())})
async def read_field(stream: Named, field: str, format: Format = "npy", seq: Seq = None) -> Response:
    """One field, with `X-Seq`, `X-Captured-At` and `X-Dt` in the headers.

    `png` is coloured. `flo` is the usual forward flow from this frame to the previous one, that is −`flow`.
    """
    name = f"{products.field(field).name}.{format}"
    frame = await stream.fetch(products.checked([name]), seq)
    return _respond(frame, frame.arrays[name].data, _MEDIA_TYPES.get(format, BINARY))


@router.get("/snapshot", response_class=Response, responses={200: binary(BINARY)})
async def read_snapshot(stream: Named, fields: FieldList = DEFAULT_FIELDS, seq: Seq = None) -> Response:
    """Several fields of one frame as one safetensors message, like those of the WebSocket."""
    names = products.checked(fields.split(","))
    frame = await stream.fetch(names, seq)
    return _respond(frame, await asyncio.to_thread(to_message, frame, names), BINARY)


@router.get("/probe")
async def probe(stream: Named, x: float, y: float, fields: FieldList = "", seq: Seq = None) -> dict[str, Any]:
    """Every field's value at a pixel, or those of `fields` alone."""
    names = [products.field(name).name for name in fields.split(",") if name] or list(CATALOGUE)
    return await stream.ask(Probe(x, y, tuple(dict.fromkeys(names)), seq))


@router.get("/tracks", response_model=list[Track])
async def list_tracks(stream: Named, seq: Seq = None) -> Response:
    """Each followed thing in view, named or not."""
    return await _summary(stream, "tracks.json", seq)


@router.get("/objects", response_model=list[Thing])
async def list_objects(stream: Named, seq: Seq = None) -> Response:
    """Each taught thing in view."""
    return await _summary(stream, "objects.json", seq)


@router.get("/timeline")
async def list_frames(stream: Named, first: int = 0, last: int | None = None) -> list[Tick]:
    """The frames that are held, each with its score of surprise."""
    return await stream.ask(Timeline((first, sys.maxsize if last is None else last)))


async def _summary(stream: Stream, name: str, seq: int | None) -> Response:
    frame = await stream.fetch(frozenset([name]), seq)
    return _respond(frame, frame.arrays[name].data, _MEDIA_TYPES["json"])
