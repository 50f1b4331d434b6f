"""Cameras that send whole pictures over HTTP: many in one answer (MJPEG), or one for each request."""

import re
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import replace

from ..errors import UserError
from .causes import ENDED, NOT_VIDEO, LoginRefused
from .certificates import Untrusted
from .frames import Picture
from .http_body import Body
from .http_client import ERRORS
from .pulse import Pulse
from .stills import StillDecoder, Unreadable
from .timing import Timeline

POLL_RATE = 15.0  # Requests a second, unless a rate is given.

_SLOWEST_POLL = 2.0  # Seconds between requests, while the picture stays the same.
_FORGIVEN = 3.0  # Seconds for which requests may fail before the stream counts as broken.
_MAX_BYTES = 128 * 2**20  # Of a picture.
_START = re.compile(rb"\xff\xd8\xff|\x89PNG\r\n")
_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd7\xff]")  # Not a stuffed byte, a restart or padding.
_PNG_END = b"IEND\xaeB`\x82"


def read_mjpeg(first: Body, again: Callable[[], Body], pulse: Pulse) -> Generator[Picture]:
    """A picture with the very bytes of the last is not a new one, unless it is blank, as from a covered lens."""
    decoder, timeline = StillDecoder(), Timeline()
    shown: Picture | None = None
    skipped, whole_at = 0, time.monotonic()
    for data, polled in _answers(first, again, pulse):
        arrival, captured_at = time.monotonic(), time.time()
        try:
            picture = decoder.decode(data)
        except Unreadable:
            if arrival - whole_at > pulse.patience:
                raise UserError("the camera sends data, but no whole picture") from None
            skipped += 1
            continue
        whole_at = arrival
        if not pulse.has_seen(data, last=True) or _is_blank(picture):
            pulse.beat()
            pulse.remember(data)
        elif pulse.overdue:
            raise UserError("the camera sends the very same picture again and again, so it seems to be frozen")
        elif polled or not shown:
            continue
        now = timeline.advance(None, arrival)
        cut = not shown or picture.size != shown.size or timeline.jumped
        shown = replace(picture, time=now, captured_at=captured_at, cut=cut, recorded=False, skipped=skipped)
        skipped = 0
        yield shown


def _is_blank(picture: Picture) -> bool:
    return bool(picture.render((32, 32)).std(axis=(0, 1)).max() < 2)


def _answers(body: Body, again: Callable[[], Body], pulse: Pulse) -> Iterator[tuple[bytes, bool]]:
    """Each picture's data, and whether we asked for it. An answer that ends after one picture is asked for again."""
    asked, polled = time.monotonic(), False
    failing_since: float | None = None
    while True:
        try:
            count = 0
            with closing(body := again() if polled else body):
                for count, data in enumerate(split(body), 1):
                    yield data, polled and count == 1
                    if body.length is not None and body.type.startswith("image/"):
                        break  # What follows is a preview.
            if body.failure or count != 1:
                raise body.failure or UserError(ENDED if count or polled else NOT_VIDEO)
            failing_since = None
        except ERRORS as error:
            failing_since = failing_since or time.monotonic()
            lasting = time.monotonic() - failing_since > _FORGIVEN or isinstance(error, LoginRefused | Untrusted)
            if lasting or not polled:
                raise
        interval = max(1 / (pulse.fps or POLL_RATE), min(pulse.silence / 4, _SLOWEST_POLL))
        time.sleep(max(asked + interval - time.monotonic(), 0))
        asked, polled = time.monotonic(), True


def split(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Each JPEG or PNG as soon as its last byte is in. Boundaries and headers are not read, so they may be wrong."""
    data = bytearray()
    at = 0  # How far the picture at the start of `data` has been walked, or 0 between pictures.
    for chunk in chunks:
        data += chunk
        while True:
            if not at:
                start = _START.search(data)
                del data[: start.start() if start else -8]
                if not start:
                    break
            at, ended = _walk(data, at or 2)
            if not ended:
                break
            yield bytes(data[:at])
            del data[:at]
            at = 0
        if len(data) > _MAX_BYTES:
            raise UserError(f"a camera's picture may have {_MAX_BYTES} bytes")
    if at:
        yield bytes(data)


def _walk(data: bytearray, at: int) -> tuple[int, bool]:
    """Goes on through a picture, and says whether it ends there. It jumps segments, which may hold a thumbnail."""
    if data.startswith(b"\x89"):
        end = data.find(_PNG_END, at)
        return (max(at, len(data) - len(_PNG_END)), False) if end < 0 else (end + len(_PNG_END), True)
    while marker := _MARKER.search(data, at):
        at = marker.start()
        if data[at + 1] in b"\xd8\xd9":  # The start of the next, where this one lacks its end.
            return at + 2 * (data[at + 1] == 0xD9), True
        if at + 4 > len(data):
            return at, False
        at += 2 + int.from_bytes(data[at + 2 : at + 4])
    return max(at, len(data) - 1), False
