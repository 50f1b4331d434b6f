"""What a SOURCE string means, and who may ask for it."""

import hashlib
import os
import re
import unicodedata
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from ..errors import UserError
from .addresses import Address, scrub
from .certificates import parse_certificate

MAX_SOURCE_LENGTH = 2048
SCHEMES = ("rtsp", "rtsps", "http", "https")
DEMOS = ("demo", "demo:pole")

_NAMED = re.compile(r'([^\W_][^/\\:<>="?\x00-\x1f\x7f-\x9f]*)=(.*)', re.DOTALL)
_URL = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*)://")
_WEBCAM = re.compile(r"(?:/dev/video)?([0-9]{1,3})|/dev/v4l/by-(?:id|path)/\w[\w.:+-]*")
_REMOTE_FORMS = "an rtsp(s):// or http(s):// address, a camera index, 'browser', 'demo' or 'demo:pole'"
_ALL_FORMS = f"a video file, a folder of images, {_REMOTE_FORMS}"


class Kind(StrEnum):
    WEBCAM = "webcam"
    NETWORK = "network"
    FILE = "file"
    FOLDER = "folder"
    BROWSER = "browser"
    DEMO = "demo"


@dataclass(frozen=True)
class SourceSpec:
    """`location` may hold secrets, and with `certificate` parses back to this spec. Show `display` instead."""

    kind: Kind
    location: str = field(repr=False)
    display: str
    default_name: str
    certificate: str | None = None  # A fingerprint or PEM text, trusted beside the system's authorities.

    @property
    def is_camera(self) -> bool:
        """Whether it runs on when nobody reads it, and may come back after a failure."""
        return self.kind in (Kind.WEBCAM, Kind.NETWORK, Kind.BROWSER)


def split_name(argument: str) -> tuple[str | None, str]:
    """The two parts of `[NAME=]SOURCE`. A file that is called `a=b.mp4` is a source with no name."""
    named = _NAMED.fullmatch(argument)
    return (named[1], named[2]) if named and not os.path.lexists(argument) else (None, argument)


def parse_source(
    text: str,
    *,
    user: str | None = None,
    password: str | None = None,
    certificate: str | None = None,
    allow_files: bool = True,
) -> SourceSpec:
    """The API passes `allow_files=False`, and its callers then learn nothing about this machine's files."""
    _check_text(text, user or "", password or "")
    word = text.strip()
    if url := _URL.match(word):
        if url[1].lower() not in SCHEMES:
            raise UserError(f"{url[1]}:// is not supported: expected {_REMOTE_FORMS}")
        address = Address.parse(word).signed_in(user, password)
        trusted = parse_certificate(certificate, allow_files=allow_files) if certificate else None
        return SourceSpec(Kind.NETWORK, address.url, address.redacted, _name(address.host, address.identity), trusted)
    if user or password:
        raise UserError("a user and a password go with an rtsp(s):// or http(s):// address only")
    if word == "browser" or word in DEMOS:
        return SourceSpec(Kind.DEMO if word in DEMOS else Kind.BROWSER, word, word, word.replace(":", "-"))
    if webcam := _WEBCAM.fullmatch(word):
        return SourceSpec(Kind.WEBCAM, word, word, f"webcam-{webcam[1]}" if webcam[1] else _name("webcam", word))
    if not allow_files:
        raise UserError(f"expected {_REMOTE_FORMS}; files come only from the command line or the config")
    return _local(text)


def _check_text(source: str, *login: str) -> None:
    if not source.strip():
        raise UserError(f"the source is empty: expected {_ALL_FORMS}")
    whole = source.strip() + "".join(login)
    if len(whole) > MAX_SOURCE_LENGTH:
        raise UserError(f"a source may have {MAX_SOURCE_LENGTH} characters, got {len(whole)}")
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in whole):
        raise UserError("the source holds a line break, another control character or bytes that are not UTF-8")


def _local(text: str) -> SourceSpec:
    try:
        path = Path(text).expanduser().resolve(strict=True)
    except (OSError, RuntimeError) as error:
        cause = "there is no such file or folder" if isinstance(error, FileNotFoundError) else "it is unreadable"
        raise UserError(f"cannot use '{scrub(text)}': {cause}; expected {_ALL_FORMS}") from None
    if path.is_char_device():
        return SourceSpec(Kind.WEBCAM, str(path), text, _name("webcam", text))
    kind = Kind.FOLDER if path.is_dir() else Kind.FILE
    return SourceSpec(kind, str(path), path.name, _name(path.stem, str(path)))


def _name(hint: str, identity: str) -> str:
    """A stream name that is readable, stable, and different for each identity."""
    letters = unicodedata.normalize("NFKD", hint).encode("ascii", "ignore").decode().lower()
    slug = "-".join(re.findall("[a-z0-9]+", letters))[:32].strip("-") or "source"
    return f"{slug}-{hashlib.sha256(os.fsencode(identity)).hexdigest()[:6]}"
