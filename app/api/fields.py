"""Reading the current frame's fields."""

import asyncio
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel

from ownflow.agent.catalogue import CATALOGUE, FieldSpec, Kind

from ..streams.feed import to_message
from ..worker import products
from ..worker.messages import Frame, Probe
from .common import BINARY, Named, binary

router = APIRouter(prefix="/streams/{name}", tags=["fields"])

DEFAULT_FIELDS = "flow"

Format = Literal["npy", "png", "json", "flo", "jpeg"]
FieldList = Annotated[str, Query(description="Names, with commas between", examples=["frame.jpeg,flow"])]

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


class Thing(BaseModel):
    label: str
    index: int
    box: list[float]
    centre: list[float]
    velocity: list[float]
    area: int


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
async def read_field(stream: Named, field: str, format: Format = "npy") -> Response:
    """The current field, with `X-Seq`, `X-Captured-At` and `X-Dt` in the headers.

    `png` is coloured. `flo` is the usual forward flow from this frame to the previous one, that is −`flow`.
    """
    name = f"{products.field(field).name}.{format}"
    frame = await stream.fetch(products.checked([name]))
    return _respond(frame, frame.arrays[name].data, _MEDIA_TYPES.get(format, BINARY))


@router.get("/snapshot", response_class=Response, responses={200: binary(BINARY)})
async def read_snapshot(stream: Named, fields: FieldList = DEFAULT_FIELDS) -> Response:
    """Several fields of one frame as one safetensors message, like those of the WebSocket."""
    names = products.checked(fields.split(","))
    frame = await stream.fetch(names)
    return _respond(frame, await asyncio.to_thread(to_message, frame, names), BINARY)


@router.get("/probe")
async def probe(stream: Named, x: float, y: float, fields: FieldList = "") -> dict[str, Any]:
    """Every field's value at a pixel, or those of `fields` alone."""
    names = [products.field(name).name for name in fields.split(",") if name] or list(CATALOGUE)
    return await stream.ask(Probe(x, y, tuple(dict.fromkeys(names))))


@router.get("/objects", response_model=list[Thing])
async def list_objects(stream: Named) -> Response:
    """Each taught thing that is now in view."""
    frame = await stream.fetch(frozenset(["objects.json"]))
    return _respond(frame, frame.arrays["objects.json"].data, _MEDIA_TYPES["json"])
