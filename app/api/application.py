"""The routes, the viewer and the API reference as one ASGI application."""

import mimetypes
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path

from fastapi import Depends, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import Response
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from ..errors import UserError
from ..streams.registry import Registry
from . import checkpoints, fields, metrics, session, sockets, streams, teaching
from .access import Sites, Tokens
from .common import PROBLEMS, refusal
from .conversation import Seats
from .guard import PREFIX, Guard

_DESCRIPTION = f"""
Live flow, features, affordances and predictions from each camera.

Two WebSockets are not listed below. `{PREFIX}/streams/NAME/ws?fields=a,b` sends one safetensors message
a frame, like `snapshot`. `{PREFIX}/streams/NAME/camera` takes the JPEG frames of a `browser` stream.
"""


class _Viewer(StaticFiles):
    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket" or scope["path"].startswith("/api/"):
            raise HTTPException(404, "there is nothing at this address; /docs lists the routes")
        await super().__call__(scope, receive, send)

    async def get_response(self, path: str, scope: Scope) -> Response:
        if Path(path).suffix in (".py", ".pyc"):
            raise HTTPException(404)
        return await super().get_response(path, scope)


async def _nobody_listens(request: Request, error: Exception) -> Response:
    return Response(status_code=400)


def create_app(registry: Registry, tokens: Tokens, sites: Sites, max_clients: int) -> ASGIApp:
    app = FastAPIOffline(
        title="ownflow",
        version=version("ownflow"),
        description=_DESCRIPTION,
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
        redirect_slashes=False,
        exception_handlers={
            UserError: refusal,
            RequestValidationError: refusal,
            ClientDisconnect: _nobody_listens,
        },
    )
    app.state.registry, app.state.tokens, app.state.seats = registry, tokens, Seats(max_clients)
    bearer = [Depends(HTTPBearer(auto_error=False))]  # For the reference's sign-in button; `Guard` decides.
    for module in (fields, streams, teaching, checkpoints, session):
        app.include_router(module.router, prefix=PREFIX, responses=PROBLEMS, dependencies=bearer)
    app.include_router(sockets.router, prefix=PREFIX)
    app.include_router(metrics.router)
    mimetypes.add_type("text/javascript", ".js")  # Windows' registry may say text/plain, which browsers refuse.
    # As the router's last resort rather than a mount, it does not turn a wrong method's 405 into a 404.
    app.router.default = _Viewer(directory=str(files("ownflow.web")), html=True)
    return Guard(app, tokens, sites)
