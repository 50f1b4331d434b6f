"""The checks that every request passes before any route sees it or reads its body."""

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocket

from .. import limits
from .access import Access, Tokens
from .sites import Sites

PREFIX = "/api/v1"

_HEADERS = {
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_POLICY = "default-src 'self' blob: data:; base-uri 'none'; object-src 'none'"
_DOCS_POLICY = "default-src 'self' 'unsafe-inline' data:"


class Guard:
    def __init__(self, app: ASGIApp, tokens: Tokens, sites: Sites) -> None:
        self._app = app
        self._tokens = tokens
        self._sites = sites

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        base = self._sites.base_path
        if scope["path"].startswith(f"{base}/"):
            scope = {**scope, "path": scope["path"].removeprefix(base)}
        connection, path = HTTPConnection(scope), scope["path"]
        private = path.startswith(("/api/", "/metrics"))
        caller = self._tokens.caller(connection)
        send = self._with_headers(send, path, private)
        if objection := self._sites.objection(connection, private=private):
            await _refuse(403, objection)(scope, receive, send)  # For a WebSocket, this denies the handshake.
        elif private and path != f"{PREFIX}/session" and (denial := _denial(caller.access, connection)):
            await _deny(*denial, scope, receive, send)
        elif scope["type"] == "websocket":
            await self._app({**scope, "sign_in": caller.sign_in}, receive, send)
        elif path == base:  # The viewer's addresses are relative, and need the slash.
            await RedirectResponse(f"{base}/")(scope, receive, send)
        else:
            await self._limited(connection, receive, send)

    def _with_headers(self, send: Send, path: str, private: bool) -> Send:
        ancestors = " ".join(self._sites.frames) or "'none'"
        policy = f"{_DOCS_POLICY if path == '/docs' else _POLICY}; frame-ancestors {ancestors}"
        own = {"Content-Security-Policy": policy, "Cache-Control": "no-store" if private else "no-cache"}

        async def sending(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS | own)
            await send(message)

        return sending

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


def _denial(access: Access | None, connection: HTTPConnection) -> tuple[int, str] | None:
    if access is None:
        return 401, "a valid token is required, as 'Authorization: Bearer TOKEN'"
    reads = connection.scope.get("method", "GET") in ("GET", "HEAD")
    if access is Access.VIEW and (not reads or _part(connection) in ("checkpoint", "camera")):
        return 403, "this token is view-only"
    return None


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
