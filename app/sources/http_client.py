"""HTTP as cameras need it: lenient, with checked certificates, and with no more than one login a request."""

import base64
import http.client
import socket
import urllib.request
from functools import partial
from typing import Any, cast
from urllib.error import URLError
from urllib.parse import quote, urljoin, urlsplit

from ..errors import UserError
from .addresses import Address
from .causes import NOT_VIDEO, TIMEOUT, refusal
from .certificates import Trust
from .pulse import LINGER, Pulse

ERRORS = (UserError, OSError, ValueError, http.client.HTTPException)  # What a request or its body may raise.

_REDIRECTS = (301, 302, 303, 307, 308)
_MOST_HOPS = 10


class Response(http.client.HTTPResponse):
    """Keeps its socket, so that each read can have a time-out of its own."""

    url: str

    def __init__(self, sock: socket.socket, *arguments: Any, **more: Any) -> None:
        super().__init__(sock, *arguments, **more)
        self.socket = sock


class _Connection(http.client.HTTPConnection):
    """`timeout` is for the answer. Connecting has `TIMEOUT`."""

    response_class = Response

    def __init__(self, host: str, timeout: float, trust: Trust | None = None, name: str = "") -> None:
        self.default_port = 443 if trust else 80
        super().__init__(host, timeout=TIMEOUT)
        self._patience, self._trust, self._name = timeout, trust, name

    def connect(self) -> None:
        self.sock = self._trust.secure(self._dial, self._name) if self._trust else self._dial()
        self.sock.settimeout(self._patience)

    def _dial(self) -> socket.socket:
        super().connect()
        return cast(socket.socket, self.sock)


class _Handler(urllib.request.AbstractHTTPHandler):
    http_request = https_request = urllib.request.AbstractHTTPHandler.do_request_

    def __init__(self, trust: Trust) -> None:
        super().__init__()
        self._trust = trust

    def http_open(self, request: urllib.request.Request) -> http.client.HTTPResponse:
        url: Any = urlsplit(request.full_url)
        connection: Any = partial(_Connection, trust=self._trust if url.scheme == "https" else None, name=url.hostname)
        return self.do_open(connection, request)

    https_open = http_open


class Client:
    """Fetches a camera's address and what it leads to. The login goes to that host alone, and never leaves TLS."""

    def __init__(self, address: Address, trust: Trust, pulse: Pulse) -> None:
        self._address, self._pulse = address, pulse
        self._opener = urllib.request.OpenerDirector()
        for handler in (urllib.request.ProxyHandler(), urllib.request.HTTPCookieProcessor(), _Handler(trust)):
            self._opener.add_handler(handler)
        self._opener.addheaders = [("User-Agent", "ownflow"), ("Accept", "*/*"), ("Cache-Control", "no-cache")]
        self._passwords = urllib.request.HTTPPasswordMgrWithDefaultRealm()
        self._digest = urllib.request.HTTPDigestAuthHandler(self._passwords)
        self._challenge: str | None = None

    def get(self, url: str, start: int = 0, end: int | None = None) -> Response:
        """The body from byte `start` to just before `end`. Any status but success raises."""
        headers = {"Range": f"bytes={start}-{end - 1 if end else ''}"} if start or end else {}
        challenged = False
        for _ in range(_MOST_HOPS):
            request, ours = self._request(url, headers)
            try:
                response = cast(Response, self._opener.open(request, timeout=self._pulse.patience + LINGER))
            except URLError as error:
                raise error.reason if isinstance(error.reason, Exception) else UserError(NOT_VIDEO) from None
            self._pulse.answered = True
            if response.status in (200, 206):
                return response
            response.close()
            if response.status in _REDIRECTS and (location := response.headers["Location"]):
                url = urljoin(url, quote(location, safe="%/?#&=:;,@+$!*'()[]~", encoding="latin-1"))
            elif response.status == 401 and ours and not challenged:
                challenged, self._challenge = True, _choose(response.headers.get_all("WWW-Authenticate", []))
            else:
                raise refusal(response.status, signed_in=ours)
        raise UserError("the address redirects in a circle")

    def _request(self, url: str, headers: dict[str, str]) -> tuple[urllib.request.Request, bool]:
        """Also whether we have a login for it."""
        parts, home = urlsplit(url), self._address
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise UserError(NOT_VIDEO)
        request = urllib.request.Request(parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl(), None, headers)
        ours = parts.hostname == home.host.strip("[]") and parts.scheme in (home.scheme, "https")
        ours = ours and bool(home.user or home.password)
        if ours and self._challenge is not None:
            request.add_header("Authorization", self._answer(request, self._challenge))
        return request, ours

    def _answer(self, request: urllib.request.Request, challenge: str) -> str:
        user, password = self._address.user, self._address.password
        if not challenge:
            return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()
        self._passwords.add_password(None, urljoin(request.full_url, "/"), user, password)
        pairs = (item.partition("=") for item in urllib.request.parse_http_list(challenge))
        terms = {key.strip().lower(): value.strip().strip('"') for key, _, value in pairs}
        terms["algorithm"] = terms.get("algorithm", "MD5").upper()
        if "qop" in terms:
            terms["qop"] = terms["qop"].replace(" ", "")
        return f"Digest {self._digest.get_authorization(request, terms)}"


def _choose(challenges: list[str]) -> str:
    """The terms of a digest login, which keeps the password off the wire. Empty for a basic one."""
    return next((text[7:] for text in challenges if text.lower().startswith("digest ")), "")
