"""Who may do what: tokens, the viewer's cookie, and the Host and Origin rules."""

import hmac
import ipaddress
import socket
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection


class Access(StrEnum):
    FULL = "full"
    VIEW = "view"


@dataclass(frozen=True, repr=False)
class Tokens:
    """With no `full` token, everyone who passes the Host and Origin checks has full access."""

    full: str | None = None
    view: str | None = None

    def access(self, connection: HTTPConnection) -> Access | None:
        if self.full is None:
            return Access.FULL
        scheme, _, bearer = connection.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return self.redeem(cookie_for(bearer.strip()))
        return self.redeem(connection.cookies.get(cookie_name(connection), ""))

    def redeem(self, cookie: str) -> Access | None:
        for token, access in ((self.full, Access.FULL), (self.view, Access.VIEW)):
            if token and hmac.compare_digest(cookie_for(token).encode(), cookie.encode()):
                return access
        return None


def cookie_for(token: str) -> str:
    """The browser keeps this, not the token. It outlives a restart, and dies with a change of token."""
    return hmac.digest(token.encode(errors="replace"), b"ownflow viewer", "sha256").hex()


def cookie_name(connection: HTTPConnection) -> str:
    """Browsers share cookies between ports, and two servers on one host must not sign each other out."""
    port = connection.headers.get("host", "").rpartition(":")[2]
    return f"ownflow-{port}" if port.isdecimal() else "ownflow"


class Sites:
    """Keeps other web sites out of a visitor's cameras."""

    def __init__(self, allowed_hosts: Iterable[str], *, loopback_only: bool) -> None:
        self._allowed = {host.lower() for host in allowed_hosts}
        machine = socket.gethostname().lower()
        self._own = {"localhost"} if loopback_only else {"localhost", machine, f"{machine}.local"}

    def objection(self, connection: HTTPConnection, *, private: bool) -> str | None:
        host = connection.headers.get("host", "")
        if not self._is_ours(_hostname(f"//{host}")):
            return f"this server does not answer to the name {host[:100]!r}; add it with --allow-host"
        origin = connection.headers.get("origin")
        if origin is not None and origin.partition("://")[2].lower() != host.lower():
            return f"requests from pages of {origin[:100]!r} are refused; a proxy must pass on the Host header"
        # An <img> or a link on another site sends no Origin.
        if private and connection.headers.get("sec-fetch-site") in ("cross-site", "same-site"):
            return "requests from pages of other sites are refused"
        return None

    def _is_ours(self, name: str) -> bool:
        """An attacker can point a name of theirs at us, but cannot serve a page from our address."""
        try:
            ipaddress.ip_address(name)
        except ValueError:
            return name in self._own or name in self._allowed
        return True


def _hostname(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""
