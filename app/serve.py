"""`ownflow serve`, from checked settings to a clean exit."""

import asyncio
import logging
import signal
import socket
import ssl
import sys
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import uvicorn

from ownflow.agent import load_plugins

from . import limits
from .config import Settings
from .errors import UserError
from .events.service import Events
from .listening import address, listen, tls_context
from .logs import set_up_logs
from .sources import Kind
from .state.folder import StateFolder, open_state_folder
from .streams.registry import Registry
from .worker.cluster import join
from .worker.link import LinkFactory
from .worker.messages import Plan
from .worker.process import ProcessLink

log = logging.getLogger(__name__)

_SHORT_TOKEN = 16


def _links(settings: Settings) -> LinkFactory:
    return join(settings.ray, settings.cpu_share, settings.gpu_share) if settings.ray else ProcessLink


def serve(settings: Settings, links: Callable[[Settings], LinkFactory] = _links) -> None:
    set_up_logs(settings.log_level)
    bytes(8 << 20)  # Freeing one large block raises glibc's trim threshold, so each message reuses the last's pages.
    _load_plugins(settings)
    plans, tls = settings.plans(), tls_context(settings)
    _check_sources(plans)
    with open_state_folder(settings.state_dir) as folder, listen(settings) as listener:
        events = Events(settings, folder.root / "events")
        service = _Service(settings, folder, events, Registry(settings, folder, links(settings), events))
        # The MQTT client cannot use Windows' default loop.
        loops = (
            asyncio.SelectorEventLoop
            if sys.platform == "win32"
            else uvicorn.Config("", log_config=None).get_loop_factory()
        )
        with asyncio.Runner(loop_factory=loops) as runner:
            runner.run(service.run(plans, listener, tls))


def _load_plugins(settings: Settings) -> None:
    try:
        load_plugins(settings.plugins)
    except ValueError as error:
        raise UserError(str(error)) from None


def _check_sources(plans: list[Plan]) -> None:
    for plan in plans:
        if plan.source.kind in (Kind.FILE, Kind.FOLDER, Kind.WEBCAM):
            from .sources.opening import check_source

            check_source(plan.source)


class _Server(uvicorn.Server):
    def capture_signals(self) -> Any:
        """We take them ourselves, since a second Ctrl-C must not cut the last checkpoint short."""
        return nullcontext()


class _Service:
    def __init__(self, settings: Settings, folder: StateFolder, events: Events, registry: Registry) -> None:
        self._settings = settings
        self._folder = folder
        self._events = events
        self._registry = registry
        self._stopping = asyncio.Event()
        self._failure: str | None = None

    async def run(self, plans: list[Plan], listener: socket.socket, tls: ssl.SSLContext | None) -> None:
        self._on_signals(self._stopping.set)
        self._events.start()
        self._registry.start(plans, self._give_up)
        serving = None
        try:
            # The workers start first, and load PyTorch while we load the web framework.
            server = await asyncio.to_thread(self._build, address(listener, tls=tls is not None), tls)
            serving = asyncio.create_task(server.serve([listener]))
            serving.add_done_callback(lambda _: self._stopping.set())
            await self._stopping.wait()
            server.should_exit = True
        finally:
            await self._events.stop()
            await self._registry.stop()
        await serving
        if self._failure:
            raise UserError(self._failure)
        log.info("Stopped. What was learned is in %s", self._folder.root)

    def _on_signals(self, stop: Callable[[], None]) -> None:
        loop = asyncio.get_running_loop()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: loop.is_closed() or loop.call_soon_threadsafe(stop))

    def _give_up(self, reason: str) -> None:
        self._failure = self._failure or reason
        self._stopping.set()

    def _build(self, url: str, tls: ssl.SSLContext | None) -> uvicorn.Server:
        from .api.access import Tokens
        from .api.application import create_app
        from .api.sign_ins import SignIns
        from .api.transport import NewestFirstProtocol

        settings = self._settings
        tokens = Tokens(*self._announce(url, tls is not None), SignIns(self._folder.root / "sign-ins"))
        config = uvicorn.Config(
            create_app(self._registry, self._events, tokens, settings),
            ws=NewestFirstProtocol,
            ws_max_size=limits.SOCKET_MESSAGE_BYTES,
            ws_per_message_deflate=False,
            ws_ping_timeout=None,  # A slow reader answers late. TCP still finds a dead peer.
            ssl_context_factory=(lambda *_: tls) if tls else None,
            lifespan="off",
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_graceful_shutdown=2,
        )
        return _Server(config)

    def _announce(self, url: str, tls: bool) -> tuple[str | None, str | None]:
        """Print the viewer's address, and return the full and the view-only token.

        A token that the user chose is never printed. One that we made is, or nobody could get in.
        """
        settings = self._settings
        full, view = (token.get_secret_value() if token else None for token in (settings.token, settings.view_token))
        if any(token and len(token) < _SHORT_TOKEN for token in (full, view)):
            log.warning("A token is short enough to guess; use at least %d random characters", _SHORT_TOKEN)
        if not settings.loopback_only and not tls:
            log.warning("Serving beyond this machine without TLS: others on the network can read what passes")
        lines = [f"Viewer: {url}"]
        proxied = settings.allowed_hosts or settings.allowed_origins or settings.base_path
        if full is None and (view or proxied or not settings.loopback_only):
            full = self._folder.token("token")
            lines = [f"Viewer: {url}#token={full}"]
            if view is None:
                view = self._folder.token("view-token")
                lines.append(f"View-only: {url}#token={view}")
        print("\n".join(lines), flush=True)
        return full, view
