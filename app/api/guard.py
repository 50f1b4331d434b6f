"""The checks that every request passes before any route sees it or reads its body."""

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocket

from .. import limits
from .access import Access, Sites, Tokens

PREFIX = "/api/v1"

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self' blob: data:; frame-ancestors 'none'; base-uri 'none'; object-src 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_DOCS_POLICY = "default-src 'self' 'unsafe-inline' data:; frame-ancestors 'none'"


class Guard:
    def __init__(self, app: ASGIApp, tokens: Tokens, sites: Sites) -> None:
        self._app = app
        self._tokens = tokens
        self._sites = sites

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        connection = HTTPConnection(scope)
        path = scope["path"]
        private = path.startswith(("/api/", "/metrics"))
        send = _with_headers(send, path, private)
        if objection := self._sites.objection(connection, private=private):
            await _refuse(403, objection)(scope, receive, send)  # For a WebSocket, this denies the handshake.
        elif private and path != f"{PREFIX}/session" and (denial := self._denial(connection)):
            await _deny(*denial, scope, receive, send)
        elif scope["type"] == "http":
            await self._limited(connection, receive, send)
        else:
            await self._app(scope, receive, send)

    def _denial(self, connection: HTTPConnection) -> tuple[int, str] | None:
        access = self._tokens.access(connection)
        if access is None:
            return 401, "a valid token is required, as 'Authorization: Bearer TOKEN'"
        reads = connection.scope.get("method", "GET") in ("GET", "HEAD")
        if access is Access.VIEW and (not reads or _part(connection) in ("checkpoint", "camera")):
            return 403, "this token is view-only"
        return None

    async def _limited(self, connection: HTTPConnection, receive: Receive, send: Send) -> None:
        limit = limits.CHECKPOINT_BYTES if _part(connection) == "checkpoint" else limits.JSON_BYTES
        complaint = f"the request's body must be at most {limit:,} bytes"
        received = 0

        async def counting() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > limit:
                raise HTTPException(413, complaint)
            return message

        announced = int(connection.headers.get("content-length", 0))
        app = _refuse(413, complaint) if announced > limit else self._app
        await app(connection.scope, counting, send)


def _part(connection: HTTPConnection) -> str:
    """What follows a stream's name in the path."""
    path: str = connection.scope["path"]
    return path.removeprefix(f"{PREFIX}/streams/").partition("/")[2].strip() if path.startswith(PREFIX) else ""


def _refuse(status: int, detail: str) -> JSONResponse:
    return JSONResponse({"detail": detail}, status, {"WWW-Authenticate": "Bearer"} if status == 401 else None)


async def _deny(status: int, detail: str, scope: Scope, receive: Receive, send: Send) -> None:
    if scope["type"] == "http":
        await _refuse(status, detail)(scope, receive, send)
    else:  # A page cannot read a handshake's status, but it can read a close code.
        socket = WebSocket(scope, receive, send)
        await socket.accept()
        await socket.close(4000 + status, detail)


def _with_headers(send: Send, path: str, private: bool) -> Send:
    async def sending(message: Message) -> None:
        if message["type"] == "http.response.start":
            headers = MutableHeaders(scope=message)
            headers.update(_HEADERS)
            headers["Cache-Control"] = "no-store" if private else "no-cache"
            if path == "/docs":
                headers["Content-Security-Policy"] = _DOCS_POLICY
        await send(message)

    return sending
