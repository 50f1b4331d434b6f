"""Sockets tuned so that frames do not pile up behind a slow client."""

import socket
from typing import Any

from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol

_UNSENT_BYTES = 64 << 10


class NewestFirstProtocol(WebSocketsSansIOProtocol):
    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        if hasattr(socket, "TCP_NOTSENT_LOWAT"):  # Otherwise the kernel takes megabytes of old frames.
            raw = transport.get_extra_info("socket")
            raw.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, _UNSENT_BYTES)

    async def send(self, message: Any) -> None:
        """uvicorn waits for room with a frame in hand. Waiting afterwards lets us pick a newer one."""
        await super().send(message)
        if message["type"] == "websocket.send":
            await self.writable.wait()

    def shutdown(self) -> None:
        """A client that does not read must not hold up our exit."""
        super().shutdown()
        if self.transport.get_write_buffer_size():
            self.transport.abort()
