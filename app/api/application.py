"""The routes, the viewer and the API reference as one ASGI application."""

import asyncio
import mimetypes
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path

from fastapi import Depends, Request
from fastapi.exceptions import RequestValidationError
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import Response
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from ..config import Settings
from ..errors import UserError
from ..events.service import Events
from ..streams.registry import Registry
from . import checkpoints, events, fields, metrics, session, sockets, streams, teaching, zones
from .access import Tokens
from .common import PROBLEMS, only_declared_parameters, refusal
from .conversation import Seats
from .guard import PREFIX, Guard
from .sites import Sites

_DOCS_FILES = "static-offline-docs"
_DESCRIPTION = f"""
Live flow, features, affordances and predictions from each camera.

Three WebSockets are not listed below. `{PREFIX}/streams/NAME/ws?fields=a,b` sends one safetensors message
a frame, like `snapshot`. `{PREFIX}/streams/NAME/camera` takes the JPEG frames of a `browser` stream.
`{PREFIX}/events/ws?after=ID` announces each event's start and end.
"""


class _Viewer(StaticFiles):
    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket" or scope["path"].startswith("/api/"):
            raise HTTPException(404, "there is nothing at this address; /docs lists the routes")
        await super().__call__(scope, receive, send)

    async def get_response(self, path: str, scope: Scope) -> Response:
        if Path(path).suffix in (".py", ".pyc"):
            raise HTTPException(404)
        try:
            return await super().get_response(path, scope)
        except HTTPException as error:
            if error.status_code != 404:
                raise
            hint = "If a proxy passes on its own sub-path, name that with --base-path"
            raise HTTPException(404, f"there is nothing at this address. {hint}") from None


async def _reference() -> Response:
    """Its addresses are relative, so that it works under a proxy's sub-path."""
    return get_swagger_ui_html(
        title="ownflow API",
        openapi_url="openapi.json",
        swagger_js_url=f"{_DOCS_FILES}/swagger-ui-bundle.js",
        swagger_css_url=f"{_DOCS_FILES}/swagger-ui.css",
        swagger_favicon_url=f"{_DOCS_FILES}/favicon.png",
        swagger_ui_parameters={"validatorUrl": None},
    )


async def _nobody_listens(request: Request, error: Exception) -> Response:
    return Response(status_code=400)


def create_app(registry: Registry, service: Events, tokens: Tokens, settings: Settings) -> ASGIApp:
    app = FastAPIOffline(
        title="ownflow",
        version=version("ownflow"),
        description=_DESCRIPTION,
        docs_url=None,
        redoc_url=None,
        static_url=f"/{_DOCS_FILES}",
        servers=[{"url": "."}],
        redirect_slashes=False,
        exception_handlers={
            UserError: refusal,
            RequestValidationError: refusal,
            ClientDisconnect: _nobody_listens,
        },
    )
    sites = Sites(settings)
    app.state.registry, app.state.events, app.state.tokens, app.state.sites = registry, service, tokens, sites
    app.state.seats, app.state.uploading = Seats(settings.max_clients), asyncio.Lock()
    bearer = Depends(HTTPBearer(auto_error=False))  # For the reference's sign-in button; `Guard` decides.
    checks = [bearer, Depends(only_declared_parameters)]
    for module in (fields, streams, teaching, checkpoints, zones, events, session):
        app.include_router(module.router, prefix=PREFIX, responses=PROBLEMS, dependencies=checks)
    for router in (sockets.router, events.socket_router):
        app.include_router(router, prefix=PREFIX)
    app.add_api_route("/docs", _reference, include_in_schema=False)
    app.include_router(metrics.router)
    mimetypes.add_type("text/javascript", ".js")  # Windows' registry may say text/plain, which browsers refuse.
    # As the router's last resort rather than a mount, it does not turn a wrong method's 405 into a 404.
    app.router.default = _Viewer(directory=str(files("ownflow.web")), html=True)
    return Guard(app, tokens, sites)
