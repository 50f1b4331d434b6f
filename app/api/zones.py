"""A stream's lines and areas, and what they have counted."""

from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Body, Depends, Query, Response
from pydantic import Field

from ..events.counts import Counts, as_csv
from ..events.storage import queries
from ..events.stream import FOR_EVER, StreamEvents
from ..events.zones import Zone, Zones
from .common import Named, binary
from .events import Service

router = APIRouter(prefix="/streams/{name}", tags=["zones"])


async def _watched(stream: Named, events: Service) -> StreamEvents:
    return events.streams[stream.name]


Watched = Annotated[StreamEvents, Depends(_watched)]


class Span(queries.Parameters):
    since: float = Field(default=0, ge=0, le=FOR_EVER, description="Unix seconds")
    until: float = Field(default=FOR_EVER, ge=0, le=FOR_EVER, description="Unix seconds")
    step: float | None = Field(default=None, ge=1, le=FOR_EVER, description="Seconds in each period, from `since` on")


@router.get("/zones", response_model_exclude_none=True)
async def list_zones(stream: Watched) -> list[Zone]:
    return list(await stream.zones())


@router.put("/zones", response_model_exclude_none=True)
async def set_zones(zones: Annotated[Zones, Body()], stream: Watched) -> list[Zone]:
    """Replaces them all. Counts go by a line's name, so they stay when it is moved."""
    await stream.set_zones(zones)
    return zones


@router.get("/counts")
async def read_counts(span: Annotated[Span, Query()], stream: Watched) -> Counts:
    return await stream.counts(span.since, span.until, span.step)


@router.get("/counts.csv", response_class=Response, responses={200: binary("text/csv")})
async def download_counts(span: Annotated[Span, Query()], stream: Watched, events: Service) -> Response:
    """Crossings by period, line, direction and label. A period is an hour, unless `step` is given."""
    tallies = await events.store.read(queries.tallies, stream.name, span.since, span.until, span.step or queries.HOUR)
    disposition = f"attachment; filename*=UTF-8''{quote(stream.name, safe='')}-counts.csv"
    return Response(as_csv(tallies), media_type="text/csv", headers={"Content-Disposition": disposition})
