"""Keeps other web sites out of a visitor's cameras: the Host and Origin rules."""

import ipaddress
import socket
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection

from ..config import Settings


class Sites:
    def __init__(self, settings: Settings) -> None:
        self.frames = settings.allowed_frames
        self.base_path = settings.base_path
        self._origins = set(settings.allowed_origins)
        machine = socket.gethostname()
        own = ["localhost", settings.host] + ([] if settings.loopback_only else [machine, f"{machine}.local"])
        self._names = {name.lower() for name in (*own, *settings.allowed_hosts, *map(_hostname, self._origins))}

    def objection(self, connection: HTTPConnection, *, private: bool) -> str | None:
        host = connection.headers.get("host", "")
        if not self._is_ours(_hostname(f"//{host}")):
            return f"this server does not answer to the name {host[:100]!r}; add it with --allow-host"
        if (origin := connection.headers.get("origin")) is not None and not self._is_own_page(origin, connection):
            return _foreign(origin)
        # An <img> or a link on another site sends no Origin.
        if private and connection.headers.get("sec-fetch-site") in ("cross-site", "same-site"):
            return "requests from pages of other sites are refused"
        return None

    def coming_objection(self, connection: HTTPConnection) -> str | None:
        """What the page that asks will meet at its first socket, where it could not read the reason."""
        scheme, _, rest = connection.headers.get("referer", "").partition("://")
        origin = f"{scheme}://{rest.partition('/')[0]}"
        return _foreign(origin) if rest and not self._is_own_page(origin, connection) else None

    def _is_own_page(self, origin: str, connection: HTTPConnection) -> bool:
        """A page of another site can set none of these headers."""
        headers = connection.headers
        hosts = [headers.get("host", ""), headers.get("x-forwarded-host", "")]
        if port := headers.get("x-forwarded-port"):
            hosts += [f"{host}:{port}" for host in hosts]
        origin = origin.lower()
        return origin in self._origins or origin.partition("://")[2] in {host.lower() for host in hosts if host}

    def _is_ours(self, name: str) -> bool:
        """An attacker can point a name of theirs at us, but cannot serve a page from our address."""
        try:
            ipaddress.ip_address(name)
        except ValueError:
            return name in self._names
        return True


def _foreign(origin: str) -> str:
    return (
        f"requests from pages of {origin[:100]!r} are refused. If that is this server's address behind a proxy, "
        "have the proxy pass on the Host header with its port, or name the address with --allow-origin"
    )


def _hostname(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""
