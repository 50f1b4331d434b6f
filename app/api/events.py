"""Stored events, their pictures, and the socket that announces them."""

import asyncio
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Depends, Path, Query, WebSocket
from fastapi.responses import FileResponse
from pydantic import BaseModel, Field, ValidationError
from starlette.requests import HTTPConnection

from ..errors import Conflict, NotFound, UserError, explain
from ..events.event import Event, picture_names
from ..events.service import Events
from ..events.storage import queries
from .common import binary
from .conversation import converse, first_of, receive

router = APIRouter(prefix="/events", tags=["events"])
socket_router = APIRouter(prefix="/events")

_CLIP_SECONDS = 8.0  # For which a request waits for the last seconds of a clip.


async def _service(connection: HTTPConnection) -> Events:
    events: Events = connection.app.state.events
    return events


Service = Annotated[Events, Depends(_service)]
Id = Annotated[int, Path(ge=0, le=queries.LAST_ID)]


class Overview(BaseModel):
    problems: list[str] = Field(description="What keeps events from being stored or delivered now")
    bytes: int = Field(description="Taken by events and their pictures")
    streams: list[str]
    labels: list[str]
    zones: list[str]


class Resume(queries.Parameters):
    after: queries.Id | None = None
    position: queries.Id | None = None


@router.get("")
async def list_events(wanted: Annotated[queries.Filter, Query()], events: Service) -> list[Event]:
    """For the next page, give the last id as `after`, or with the newest first, as `before`."""
    return await events.store.read(queries.page, wanted)


@router.get("/overview")
async def read_overview(events: Service) -> Overview:
    """The state of the store and of delivery, and the values that the filters can find."""
    size = await events.store.read(lambda db: queries.database_bytes(db) + queries.picture_bytes(db))
    return Overview(problems=events.problems, bytes=size, **await events.store.read(queries.choices))


@router.get("/usual")
async def list_usual(events: Service) -> list[Event]:
    """The events that were marked as usual. A mark outlives its event."""
    return await events.store.read(queries.marked_usual)


@router.get("/{id}")
async def read_event(id: Id, events: Service) -> Event:
    return await events.store.read(queries.event, id)


@router.delete("/{id}", status_code=204)
async def delete_event(id: Id, events: Service) -> None:
    """Its pictures go with it, and a crossing no longer counts."""
    await events.delete(id)


@router.post("/{id}/usual")
async def mark_usual(id: Id, events: Service) -> Event:
    """This is normal here: stop reporting its like."""
    await events.set_usual(id, True)
    return await read_event(id, events)


@router.delete("/{id}/usual", status_code=204)
async def unmark_usual(id: Id, events: Service) -> None:
    """Report its like again."""
    await events.set_usual(id, False)


@router.get("/{id}/snapshot.jpg", response_class=FileResponse, responses={200: binary("image/jpeg")})
async def read_snapshot(id: Id, events: Service) -> FileResponse:
    """At the source's resolution."""
    return await _picture(events, id, "snapshot", "image/jpeg")


@router.get("/{id}/thumbnail.jpg", response_class=FileResponse, responses={200: binary("image/jpeg")})
async def read_thumbnail(id: Id, events: Service) -> FileResponse:
    """The part of the snapshot around the event's box."""
    return await _picture(events, id, "thumbnail", "image/jpeg")


@router.get("/{id}/clip.mp4", response_class=FileResponse, responses={200: binary("video/mp4")})
async def read_clip(id: Id, events: Service) -> FileResponse:
    """H.264. If the clip is still being recorded, this waits a few seconds for it, and then answers 409."""
    stream = events.streams.get((await read_event(id, events)).stream)
    try:
        async with asyncio.timeout(_CLIP_SECONDS):
            while stream and stream.awaits_clip(id):
                await events.store.changed.wait()
    except TimeoutError:
        raise Conflict(f"the clip of event {id} is still being recorded") from None
    return await _picture(events, id, "clip", "video/mp4")


@socket_router.websocket("/ws")
async def follow(socket: WebSocket, events: Service) -> None:
    async def announce(position: int) -> None:
        async for announcement in events.store.follow(position):
            await socket.send_text(announcement.model_dump_json())

    async def listen() -> None:
        while True:
            await receive(socket)

    async def serve() -> None:
        if isinstance(position, UserError):
            raise position
        await first_of(announce(position), listen())

    # Before the handshake ends, so that a client misses nothing that happens once it is connected.
    try:
        position: int | UserError = await _position(socket, events)
    except UserError as error:
        position = error
    await converse(socket, serve())


async def _position(socket: WebSocket, events: Events) -> int:
    try:
        resume = Resume.model_validate(dict(socket.query_params))
    except ValidationError as error:
        raise UserError(explain(error.errors())) from None
    if resume.position is None:
        return await events.store.read(queries.position_after, resume.after)
    return min(resume.position, await events.store.read(queries.position_after, None))


async def _picture(events: Events, id: int, what: str, media_type: str) -> FileResponse:
    await read_event(id, events)
    path = events.store.pictures.path(id, getattr(picture_names(id), what))
    with suppress(FileNotFoundError):
        return FileResponse(path, media_type=media_type, stat_result=await asyncio.to_thread(path.stat))
    raise NotFound(f"event {id} has no {what}")
