"""`FIELD.packed`: the compact, approximate form in which the viewer receives a field.

A header is followed by one ordinary image, which a browser decodes natively. Pictures are a colour JPEG. Any
other field is rounded to 8-bit codes, with value = (code − zero) × step, and its channels are stacked from
top to bottom in one grey image: a PNG for labels, which must be exact, and a JPEG for the rest.

Track ids do not fit 8 bits. Their PNG follows a uint16 count and that many uint32 ids, and code k means the kth.
"""

import math
import struct

import cv2
import numpy as np

from ownflow.agent.catalogue import FieldSpec

VERSION = 1
# version, zero, planes (0 for a colour picture), width, height, pixels per cell, step
HEADER = struct.Struct("<BBHHHHf")

# A picture and two planes of flow come to 39 kB, which leaves room for labels in 10 Mbit/s at 30 a second.
_PICTURE_BYTES = 28_000
_PLANE_BYTES = 5_500
_QUALITIES = (90, 75, 50, 25)
_MOST_CELLS = 100_000
_MOST_IDS = 255
_JPEG_BLOCK = 8
_LEAST_FLOW_RANGE = 4.0  # Finer codes than this gives would only spend bytes on noise.


def pack(spec: FieldSpec, array: np.ndarray) -> bytes:
    """Encode one frame's field for the viewer."""
    height, width = array.shape[:2]
    if spec.kind == "image":
        picture = _jpeg(cv2.cvtColor(array, cv2.COLOR_RGB2BGR), _PICTURE_BYTES)
        return HEADER.pack(VERSION, 0, 0, width, height, 1, 1.0) + picture
    if spec.kind == "instances":
        return HEADER.pack(VERSION, 0, 1, width, height, spec.stride, 1.0) + _ids(array)
    if spec.kind == "labels":
        return HEADER.pack(VERSION, 0, 1, width, height, 1, 1.0) + cv2.imencode(".png", array)[1].tobytes()

    skip = math.ceil(math.sqrt(height * width / _MOST_CELLS))
    values = np.atleast_3d(array)[::skip, ::skip]
    height, width, planes = values.shape
    zero, step = _scale(spec, values)
    # Each plane ends on a block boundary, so that no channel bleeds into the next.
    stack = np.pad(values.transpose(2, 0, 1), ((0, 0), (0, -height % _JPEG_BLOCK), (0, 0)), "edge")
    codes = cv2.convertScaleAbs(stack.reshape(-1, width), alpha=1 / step, beta=zero)
    header = HEADER.pack(VERSION, zero, planes, width, height, spec.stride * skip, step)
    return header + _jpeg(codes, planes * _PLANE_BYTES)


def _ids(array: np.ndarray) -> bytes:
    present = array != 0
    ids, places = np.unique(array[present], return_inverse=True)
    codes = np.zeros(array.shape, np.uint8)
    codes[present] = np.where(places < _MOST_IDS, places + 1, 0)
    table = ids[:_MOST_IDS].astype("<u4")
    return struct.pack("<H", len(table)) + table.tobytes() + cv2.imencode(".png", codes)[1].tobytes()


def _scale(spec: FieldSpec, values: np.ndarray) -> tuple[int, float]:
    """The code that stands for zero, and the value of one code."""
    if spec.kind not in ("flow", "features"):
        return 0, 1 / 255
    peak = float(np.abs(values).max(initial=0, where=np.isfinite(values)))
    return 128, max(peak, _LEAST_FLOW_RANGE if spec.kind == "flow" else 1e-6) / 127


def _jpeg(image: np.ndarray, budget: int) -> bytes:
    """The best quality that fits the budget, or else the lowest."""
    for quality in _QUALITIES:
        data = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
        if data.size <= budget:
            break
    return data.tobytes()
