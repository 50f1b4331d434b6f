"""RTSP(S) and HTTP(S) cameras, MJPEG and HLS included."""

import errno
import socket
import time
from collections.abc import Generator

import av
from av.container import InputContainer

from ..errors import UserError
from .addresses import Address
from .decoding import Decoder, open_container
from .frames import SIZE_LIMIT, Picture

TIMEOUT = 8.0  # Seconds of silence after which a connection is given up.
LONGEST_WAIT = 30.0  # For a first keyframe, or for a playlist's next segment.

# The whitelists also bind what a stream leads to (redirects, playlists, keys), so none reaches a local file.
_SHARED = {"analyzeduration": "500000", "fpsprobesize": "0", "tls_verify": "0"}
_RTSP = _SHARED | {
    "protocol_whitelist": "rtsp,rtsps,tcp,tls",
    "rtsp_transport": "tcp",
    "allowed_media_types": "video",
}
_HTTP = _SHARED | {
    "protocol_whitelist": "http,https,httpproxy,tcp,tls,crypto",
    "format_whitelist": "hls,mpjpeg,mjpeg,jpeg_pipe,mpegts,mov,matroska,flv,live_flv,avi,asf,ogg,gif,"
    "h264,hevc,aac,mp3,ac3,eac3,webvtt",
    "rw_timeout": str(round(TIMEOUT * 1e6)),
    "live_start_index": "-2",
}

_SILENT = f"the camera sent nothing for {TIMEOUT:g} s"
_NOT_VIDEO = "the address does not lead to a supported video stream, or its playlist leads off the network"
_CAUSES: dict[type[Exception], str] = {
    av.error.HTTPUnauthorizedError: "the camera refused the user or the password (401); "
    "if the password holds a % sign, give it apart from the address",
    av.error.HTTPForbiddenError: "the camera forbids this user to see this stream (403)",
    av.error.HTTPNotFoundError: "the camera has no stream at this path (404)",
    av.error.HTTPBadRequestError: "the camera rejected the request (400): check the path",
    av.error.HTTPServerError: "the camera reported a fault of its own (5xx); it may have too many viewers",
    av.error.ConnectionRefusedError: "the connection was refused: check the port, and that the camera is on",
    av.error.ConnectionResetError: "the camera dropped the connection",
    av.error.EOFError: "the camera closed the connection",
    av.error.ExitError: _SILENT,
    av.error.TimeoutError: _SILENT,
    av.error.InvalidDataError: _NOT_VIDEO,
    av.error.ArgumentError: _NOT_VIDEO,
}


def read_network(url: str) -> Generator[Picture]:
    """One connection's pictures. Only a video of known length ends without a `UserError`."""
    address = Address.parse(url)
    rtsp = address.scheme.startswith("rtsp")
    timeouts = (TIMEOUT, TIMEOUT if rtsp else LONGEST_WAIT)
    began, container = time.monotonic(), None
    try:
        with open_container(url, _RTSP if rtsp else _HTTP, timeout=timeouts) as container:
            finite = not rtsp and container.duration is not None
            yield from _read(container, recorded=finite or container.format.name == "hls")
    except av.FFmpegError as error:  # It quotes the URL, so neither its text nor its traceback may pass.
        cause = _explain(error, address)
        if rtsp and container is None and cause == _NOT_VIDEO and _timed_out(began):
            cause = _SILENT  # FFmpeg reports an unanswered greeting as invalid data.
    else:
        if finite:
            return
        cause = "the camera ended the stream"
    raise UserError(cause)


def _read(container: InputContainer, *, recorded: bool) -> Generator[Picture]:
    decoder = Decoder(container, recorded=recorded)
    deadline = time.monotonic() + LONGEST_WAIT
    heard = time.monotonic()
    for packet in container.demux():
        if not packet.size and not recorded and _timed_out(heard):
            raise UserError(_SILENT)  # FFmpeg reports a time-out as the stream's end.
        heard = time.monotonic()
        for picture in decoder.pictures(packet):
            yield picture
            if not picture.damaged:
                deadline = time.monotonic() + (LONGEST_WAIT if recorded else TIMEOUT)
        if time.monotonic() > deadline:  # Such as after a change of codec, which needs a new decoder.
            raise UserError(f"the camera sends data, but no whole picture of at most {SIZE_LIMIT}")


def _timed_out(since: float) -> bool:
    return time.monotonic() - since > 0.9 * TIMEOUT


def _explain(error: av.FFmpegError, address: Address) -> str:
    if type(error) in _CAUSES:
        return _CAUSES[type(error)]
    if error.errno == errno.EIO:  # FFmpeg's one code for a failed look-up, a failed handshake and a cut line.
        try:
            socket.getaddrinfo(address.host.strip("[]"), None)
        except (OSError, UnicodeError):
            return f"the host name {address.host} is not known"
        secure = address.scheme in ("rtsps", "https")
        return "the connection broke" + (": check that this port speaks TLS" if secure else "")
    return f"the connection failed: {error.strerror}"
