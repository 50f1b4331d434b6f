"""HLS. FFmpeg follows the playlists, and we fetch what it asks for, so that every certificate is checked."""

import base64
import io
import re
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import takewhile
from urllib.parse import urljoin

import av
from av.container import InputContainer

from ..errors import UserError
from .causes import LoginRefused
from .certificates import Untrusted
from .decoding import open_container
from .frames import Picture
from .http_body import Body
from .http_client import ERRORS, Client
from .pulse import FIRST_WAIT, Pulse
from .streaming import QUICK_START, read_stream

PLAYLIST = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?=#EXTM3U)")

_FINAL = (LoginRefused, Untrusted)
_MAX_BYTES = 512 * 2**20  # Of a segment.
_LINK = re.compile(r'(?m)(?<=URI=")[^"\n]+|^[^#\s][^\r\n]*')
_OPTIONS = QUICK_START | {
    "protocol_whitelist": "none",
    "format_whitelist": "hls,mpegts,mov,aac,mp3,ac3,eac3,webvtt",
    "live_start_index": "-2",
    "http_persistent": "0",
    "http_multiple": "0",
}


def read_hls(client: Client, body: Body, pulse: Pulse) -> Generator[Picture]:
    fetcher = _Fetcher(client, pulse)
    playlist = io.BytesIO(_whole(body))
    try:
        with open_container(playlist, _OPTIONS, format="hls", io_open=fetcher.open, timeout=FIRST_WAIT) as container:
            yield from read_stream(container, fetcher.packets(container), pulse, finite=container.duration is not None)
    except av.FFmpegError, UserError:
        if fetcher.failure is None:
            raise
    if fetcher.failure:
        raise fetcher.failure


class _Fetcher:
    """A file that fails is empty to FFmpeg, which goes on to the next if it can. `failure` is the last file's."""

    def __init__(self, client: Client, pulse: Pulse) -> None:
        self.failure: Exception | None = None
        self._client, self._pulse = client, pulse

    def open(self, url: str, _flags: int, options: dict[str, str]) -> io.BytesIO | Body:
        if not isinstance(self.failure, _FINAL):
            try:
                return self._fetch(url, options)
            except (*ERRORS, av.FFmpegError) as error:
                self.failure = error
        return io.BytesIO()

    def packets(self, container: InputContainer) -> Iterator[av.Packet]:
        return takewhile(lambda _: not isinstance(self.failure, _FINAL), container.demux())

    def _fetch(self, url: str, options: dict[str, str]) -> io.BytesIO | Body:
        plain = re.sub("^crypto[+:]", "", url)
        start, end = int(options.get("offset", 0)), int(options.get("end_offset", 0)) or None
        response = self._client.get(plain, start, end)
        body = Body(self._client, response, self._pulse)
        if not PLAYLIST.match(body.head()):
            self.failure = None
            if plain == url and not (start or end):
                return body  # So that its first pictures do not wait for its last.
        with closing(body):
            data = _whole(body)[slice(None) if response.status == 206 else slice(start, end)]
        return io.BytesIO(data if plain == url else _decrypt(data, options["key"], options["iv"]))


def _whole(body: Body) -> bytes:
    """In a playlist, links are made absolute, since FFmpeg does not know where redirects have led."""
    data = bytearray()
    for chunk in body:
        data += chunk
        if len(data) > _MAX_BYTES:
            raise UserError(f"a playlist or its segment may have {_MAX_BYTES} bytes")
    if body.failure:
        raise body.failure
    if not (start := PLAYLIST.match(data)):
        return bytes(data)
    return _LINK.sub(lambda link: urljoin(body.url, link[0]), data[start.end() :].decode(errors="replace")).encode()


def _decrypt(data: bytes, key: str, iv: str) -> bytes:
    """AES-128, by FFmpeg's own protocol for it."""
    url = f"crypto:data:application/octet-stream;base64,{base64.b64encode(data).decode()}"
    with av.open(url, "r", format="data", container_options={"key": key, "iv": iv}) as container:
        return b"".join(map(bytes, container.demux()))
