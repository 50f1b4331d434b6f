"""A field's array as the bytes of a file."""

import io
import struct
from collections.abc import Callable

import cv2
import numpy as np
import orjson

from ownflow.agent.catalogue import FieldSpec

from ..colour import colourise
from ..packing import pack

_JPEG_QUALITY = 85


def to_json(value: object) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)


def _npy(spec: FieldSpec, array: np.ndarray) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def _flo(spec: FieldSpec, array: np.ndarray) -> bytes:
    """Middlebury's format holds forward flow, here from this frame to the previous one: −`flow`."""
    height, width = array.shape[:2]
    return b"PIEH" + struct.pack("<ii", width, height) + (-array).astype("<f4", copy=False).tobytes()


def _picture(extension: str, rgb: np.ndarray, *options: int) -> bytes:
    return cv2.imencode(extension, cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), options)[1].tobytes()


ENCODERS: dict[str, Callable[[FieldSpec, np.ndarray], bytes]] = {
    "npy": _npy,
    "flo": _flo,
    "packed": pack,
    "json": lambda spec, array: to_json(array),
    "png": lambda spec, array: _picture(".png", colourise(spec, array)),
    "jpeg": lambda spec, array: _picture(".jpg", array, cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY),
}
