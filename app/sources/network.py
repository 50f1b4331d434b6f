"""Network cameras: which kind an address leads to, and one error for whatever goes wrong."""

import re
from collections.abc import Generator
from contextlib import closing
from dataclasses import replace

import av

from ..errors import UserError
from .addresses import Address
from .causes import explain
from .certificates import Trust
from .decoding import open_container
from .frames import Picture
from .hls import PLAYLIST, read_hls
from .http_body import Body
from .http_client import ERRORS, Client
from .mjpeg import read_mjpeg
from .pulse import Pulse
from .rtsp import read_rtsp
from .streaming import QUICK_START, read_stream

_PICTURE = re.compile(rb"[\s -~]*(?:\xff\xd8\xff|\x89PNG)")
_VIDEO = QUICK_START | {  # With no protocol, nothing in the data can lead to a local file.
    "protocol_whitelist": "none",
    "format_whitelist": "mpegts,mov,matroska,flv,live_flv,avi,asf,ogg,gif,h264,hevc",
}


def read_network(url: str, certificate: str | None = None, pulse: Pulse | None = None) -> Generator[Picture]:
    """One connection's pictures. Only a video of known length ends without a `UserError`."""
    address = Address.parse(url)
    read = read_rtsp if address.scheme.startswith("rtsp") else _read_http
    try:
        yield from read(address, Trust(certificate), pulse or Pulse())
        return
    except (*ERRORS, av.FFmpegError) as error:
        failure = explain(error, address.host, signed_in=bool(address.user or address.password))
    failure.__context__ = None
    raise failure


def _read_http(address: Address, trust: Trust, pulse: Pulse) -> Generator[Picture]:
    """The content decides, since cameras state any type under any name."""
    client, url = Client(address, trust, pulse), replace(address, user="", password="").url

    def ask() -> Body:
        return Body(client, client.get(url), pulse)

    with closing(ask()) as body:
        head = body.head()
        if PLAYLIST.match(head):
            yield from read_hls(client, body, pulse)
        elif _PICTURE.match(head) or body.type in ("multipart/x-mixed-replace", "image/jpeg"):
            yield from read_mjpeg(body, ask, pulse)
        else:
            yield from _read_video(body, pulse)


def _read_video(body: Body, pulse: Pulse) -> Generator[Picture]:
    try:
        with open_container(body, _VIDEO) as container:
            yield from read_stream(container, container.demux(), pulse, finite=container.duration is not None)
    except av.FFmpegError, UserError:
        if body.failure is None:
            raise
    if body.failure:
        raise body.failure
