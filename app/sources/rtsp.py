"""RTSP and RTSPS cameras."""

import socket
import time
from collections.abc import Generator, Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial

import av
from av.container import InputContainer

from ..errors import UserError
from .addresses import Address
from .causes import NOT_VIDEO, SILENT, TIMEOUT
from .certificates import Trust
from .decoding import open_container
from .frames import Picture
from .pulse import LINGER, STALL, Pulse
from .streaming import QUICK_START, read_stream
from .tunnel import tunnel

# The whitelists also bind what a stream leads to, so none reaches a local file or an unchecked certificate.
_TCP = {"protocol_whitelist": "rtsp,tcp", "rtsp_transport": "tcp"}
_UDP = {"protocol_whitelist": "rtsp,tcp,udp,rtp", "rtsp_transport": "udp+udp_multicast", "buffer_size": "4194304"}
_FINAL = (  # Another transport would not help, and another login could do harm.
    av.error.HTTPUnauthorizedError,
    av.error.HTTPForbiddenError,
    av.error.HTTPTooManyRequestsError,
    av.error.HTTPNotFoundError,
    av.error.ExitError,
)


def read_rtsp(address: Address, trust: Trust, pulse: Pulse) -> Generator[Picture]:
    secure, host = address.scheme == "rtsps", address.host.strip("[]")
    dial = partial(socket.create_connection, (host, address.port or (322 if secure else 554)), TIMEOUT)
    with ExitStack() as stack:
        with trust.secure(dial, host) if secure else dial() as connection:
            _greet(connection, address)
        pulse.answered = True
        if secure:
            port = stack.enter_context(tunnel(trust.secure(dial, host)))
            address = replace(address, scheme="rtsp", host="127.0.0.1", port=port)
        container = stack.enter_context(_open(address.url, pulse, udp=not secure))
        yield from read_stream(container, _packets(container, pulse), pulse)


def _greet(connection: socket.socket, address: Address) -> None:
    """Tells a camera that does not answer from one whose first picture is slow to come, which FFmpeg cannot."""
    target = replace(address, user="", password="").url
    connection.sendall(f"OPTIONS {target} RTSP/1.0\r\nCSeq: 1\r\nUser-Agent: ownflow\r\n\r\n".encode())
    if not (answer := connection.recv(4096)):
        raise UserError("the camera closed the connection: check the port, and whether it expects rtsps://")
    if not b"RTSP/".startswith(answer.lstrip()[:5]):
        raise UserError(NOT_VIDEO)


def _open(url: str, pulse: Pulse, *, udp: bool) -> InputContainer:
    options = QUICK_START | {"allowed_media_types": "video", "probesize": "32"}  # One packet is enough.
    connect = partial(open_container, url, timeout=(pulse.patience + LINGER, STALL + LINGER))
    try:
        return connect(options | _TCP)
    except av.FFmpegError as error:  # Cameras refuse TCP in many ways, few of them the standard's.
        if not udp or isinstance(error, _FINAL):
            raise
    return connect(options | _UDP)


def _packets(container: InputContainer, pulse: Pulse) -> Iterator[av.Packet]:
    """A container's time-out is fixed on opening, and ends the stream. A slower camera is asked again."""
    connected = time.monotonic()
    while True:
        asked = time.monotonic()
        timed_out = False
        with suppress(av.error.ExitError, av.error.TimeoutError):
            for packet in container.demux():
                timed_out |= time.monotonic() - asked > STALL
                if packet.size:
                    if not timed_out or pulse.time_left(connected) > 0:  # Or it is the parser's last, long stale.
                        yield packet
                    asked = time.monotonic()
        if not timed_out and time.monotonic() - asked < STALL:
            return
        if pulse.time_left(connected) < 1:
            raise UserError(SILENT)
