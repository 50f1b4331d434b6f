"""The check on a pushed picture, cheap enough for the server's event loop."""

import struct

from ..errors import UserError
from .frames import Size, check_size

MAX_JPEG_BYTES = 16 * 2**20

_FRAME_HEADERS = (0xFFC0, 0xFFC1, 0xFFC2)  # Baseline, extended and progressive.
_MAX_SEGMENTS = 256


def check_jpeg(data: bytes) -> Size:
    """The size that a JPEG declares. Nothing is decoded."""
    if len(data) > MAX_JPEG_BYTES:
        raise UserError(f"a pushed picture may have {MAX_JPEG_BYTES} bytes, got {len(data)}")
    if (size := stated_size(data)) is None:
        raise UserError(f"expected a JPEG picture, got {len(data)} bytes of something else")
    check_size(*size)
    return size


def stated_size(data: bytes) -> Size | None:
    at = 2 if data.startswith(b"\xff\xd8") else len(data)
    for _ in range(_MAX_SEGMENTS):
        if at + 9 > len(data):
            break
        marker, length, _precision, height, width = struct.unpack_from(">HHBHH", data, at)
        if marker in _FRAME_HEADERS and width and height:
            return width, height
        at += 2 + length
    return None
