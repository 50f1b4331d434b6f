"""The WebSockets: fields going out, and a browser's camera coming in."""

import asyncio
import time
from collections import deque
from contextlib import suppress

from fastapi import APIRouter, WebSocket
from pydantic import ValidationError

from .. import limits
from ..errors import Conflict, NotFound, UserError, explain
from ..sources import Kind
from ..streams.camera_seat import Sender
from ..streams.feed import Feed, Subscription
from ..streams.stream import Stream
from ..worker import products
from .common import Body, Streams, check_query
from .conversation import converse, first_of, receive
from .fields import DEFAULT_FIELDS

router = APIRouter(prefix="/streams/{name}")

_WINDOW = 2
_ABANDONED_SECONDS = 60.0  # A browser that is off the network cannot say that it has stopped sharing.


class ClientMessage(Body):
    """What a subscriber may say."""

    fields: list[str] | None = None
    ack: int | None = None
    hold: tuple[int, int] | None = None


class Subscriber:
    def __init__(self, socket: WebSocket, feed: Feed, subscription: Subscription, paced: bool) -> None:
        self._socket = socket
        self._feed = feed
        self._subscription = subscription
        self._paced = paced
        self._unacknowledged: deque[int] = deque()
        self._acknowledged = asyncio.Event()

    async def send(self) -> None:
        while True:
            while len(self._unacknowledged) >= _WINDOW:
                self._acknowledged.clear()
                await self._acknowledged.wait()
            seq, message = await self._feed.next(self._subscription)
            if self._paced:
                self._unacknowledged.append(seq)
            await self._socket.send_bytes(message)

    async def listen(self) -> None:
        while True:
            word = _parse(await receive(self._socket))
            if word.fields is not None:
                self._feed.change(self._subscription, products.checked(word.fields))
            if "hold" in word.model_fields_set:
                self._feed.pin(self._subscription, word.hold)
            if word.ack is not None:
                while self._unacknowledged and self._unacknowledged[0] <= word.ack:
                    self._unacknowledged.popleft()
                self._acknowledged.set()


@router.websocket("/ws")
async def subscribe(socket: WebSocket, name: str, streams: Streams) -> None:
    async def serve() -> None:
        check_query(socket, ("fields", "ack"))
        stream = streams.get(name)
        names = products.checked(socket.query_params.get("fields", DEFAULT_FIELDS).split(","))
        paced = socket.query_params.get("ack", "0") not in ("0", "false")
        with stream.feed.subscribe(names) as subscription:
            subscriber = Subscriber(socket, stream.feed, subscription, paced)
            await first_of(subscriber.send(), subscriber.listen(), _removal(stream))

    await converse(socket, serve())


@router.websocket("/camera")
async def camera(socket: WebSocket, name: str, streams: Streams) -> None:
    async def take_frames(stream: Stream, sender: Sender) -> None:
        while True:
            abandoned = asyncio.get_running_loop().call_later(_ABANDONED_SECONDS, stream.end_sharing)
            try:
                jpeg = await receive(socket)
            finally:
                abandoned.cancel()
            if not isinstance(jpeg, bytes):
                raise UserError("expected a JPEG as a binary message, got text")
            sender.heard_at = time.monotonic()
            with suppress(Conflict):  # The worker is starting; a later frame will do.
                await stream.push(jpeg)
            await socket.send_text("ok")

    async def serve() -> None:
        check_query(socket, ("sender",))
        stream = streams.get(name)
        if stream.kind is not Kind.BROWSER:
            raise UserError(f"only a 'browser' stream takes pictures, and this one is a {stream.kind}")
        with stream.seat.take(socket.query_params.get("sender")) as sender:
            await first_of(take_frames(stream, sender), _replacement(sender), _removal(stream))

    await converse(socket, serve())


async def _replacement(sender: Sender) -> None:
    await sender.replaced.wait()
    raise Conflict("another connection has taken over this stream's camera")


async def _removal(stream: Stream) -> None:
    await stream.ended.wait()
    raise NotFound(f"the stream {stream.name} has ended")


def _parse(text: str | bytes) -> ClientMessage:
    if not isinstance(text, str) or len(text) > limits.SOCKET_TEXT_CHARACTERS:
        raise UserError(f"expected JSON text of at most {limits.SOCKET_TEXT_CHARACTERS} characters")
    try:
        return ClientMessage.model_validate_json(text)
    except ValidationError as error:
        raise UserError(explain(error.errors())) from None
