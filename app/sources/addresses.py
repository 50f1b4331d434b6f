"""Camera URLs as people paste them, and their secrets kept out of sight."""

import re
from dataclasses import dataclass, field, replace
from typing import Self
from urllib.parse import quote, unquote

from ..errors import UserError

HIDDEN = "***"

_HOST = re.compile(r"(?P<name>\[[0-9A-Fa-f:.]+\]|[\w.-]+)(?::(?P<port>[0-9]{1,5}))?(?=[/?#]|\Z)")
_SURELY_HOST = re.compile(r"\[|localhost\b|[\w-]+\.[\w-]|[^/?#]+/[^@?]*\?[^@]*=")
_LOGIN = re.compile(r"[^/?#:]*(:.*)?", re.DOTALL)
_ENCODED = re.compile(r"([^%@/?#]|%[0-9A-Fa-f]{2})*")
_SECRET_VALUE = re.compile(
    r"((?:user(?:name)?|usr|pass(?:word|wd)?|pwd|pw|token|key|secret|auth|sig(?:nature)?|expires)=)[^&/;]*",
    re.IGNORECASE,
)
_URL_IN_TEXT = re.compile(r"(?<=://)\S+")
_BARE_LOGIN = re.compile(r"(?<!\S)(?!\S*://)[^\s:]+:\S*@")  # These two are for a URL that lacks its scheme.
_BARE_QUERY = re.compile(r"\?\w+=\S*")


@dataclass(frozen=True)
class Address:
    """A URL in parts. The user and the password are plain text, not percent-encoded."""

    scheme: str
    host: str
    port: int | None
    path: str = field(repr=False)
    query: str = field(repr=False)
    user: str = field(repr=False)
    password: str = field(repr=False)

    @classmethod
    def parse(cls, url: str) -> Self:
        """Takes a password with `@ # / ? %` in it, whether or not it is percent-encoded."""
        scheme, _, rest = url.partition("://")
        host = _find_host(rest)
        if host is None or int(host["port"] or 1) not in range(1, 65536):
            form = f"{scheme}://[USER:PASSWORD@]HOST[:PORT]/PATH"
            raise UserError(f"the address has no valid host and port: expected {form}")
        user, _, password = rest[: max(host.start() - 1, 0)].partition(":")
        path, _, query = rest[host.end() :].partition("#")[0].partition("?")
        port = int(host["port"]) if host["port"] else None
        return cls(scheme.lower(), host["name"].lower(), port, path, query, _plain(user), _plain(password))

    def signed_in(self, user: str | None, password: str | None) -> Self:
        return replace(self, user=user or self.user, password=password or self.password)

    @property
    def url(self) -> str:
        """The whole address, secrets included, in the form that FFmpeg reads."""
        login = f"{quote(self.user, safe='')}:{quote(self.password, safe='')}@"
        tail = quote(self.path + (self.query and f"?{self.query}"), safe="%/?&=:;,@+$!*'()[]~")
        return f"{self.scheme}://{login if self.user or self.password else ''}{self._authority}{tail}"

    @property
    def redacted(self) -> str:
        login = f"{HIDDEN}@" if self.user or self.password else ""
        path = f"/{HIDDEN}" if "@" in self.path else _mask(self.path)  # It may be the rest of a password.
        return f"{self.scheme}://{login}{self._authority}{path}{self.query and '?' + HIDDEN}"

    @property
    def identity(self) -> str:
        """What tells this camera from another. It stays the same when a password or a token changes."""
        return f"{self._authority}{_mask(self.path)}?{_mask(self.query)}"

    @property
    def _authority(self) -> str:
        return self.host if self.port is None else f"{self.host}:{self.port}"


def scrub(text: str) -> str:
    """`text` without the user part and the query of any URL in it."""
    text = _URL_IN_TEXT.sub(_scrub_url, text)
    return _BARE_QUERY.sub(f"?{HIDDEN}", _BARE_LOGIN.sub(f"{HIDDEN}@", text))


def _scrub_url(match: re.Match[str]) -> str:
    """Errs towards hiding: where `@` follows `?`, either could be part of a secret."""
    rest = match[0].rstrip("'\"),.:;")
    login, at, place = rest.rpartition("@")
    place, mark, _ = place.partition("?")
    shown = HIDDEN if "?" in login else f"{at and HIDDEN}{at}{_mask(place)}{mark}{mark and HIDDEN}"
    return shown + match[0][len(rest) :]


def _find_host(rest: str) -> re.Match[str] | None:
    """The host follows `://` or one of the `@`s: the first that is unmistakable, or else the last."""
    starts = [0] + [at.end() for at in re.finditer("@", rest) if _LOGIN.fullmatch(rest, 0, at.start())]
    hosts = [host for start in starts if (host := _HOST.match(rest, start))]
    sure = [host for host in hosts if _SURELY_HOST.match(rest, host.start())]
    return next(iter(sure + hosts[::-1]), None)


def _plain(text: str) -> str:
    try:
        return unquote(text, errors="strict") if _ENCODED.fullmatch(text) else text
    except UnicodeDecodeError:
        return text


def _mask(text: str) -> str:
    """Some cameras take the password in the path, as in `/user=admin&password=x&channel=1`."""
    return _SECRET_VALUE.sub(rf"\1{HIDDEN}", text)
