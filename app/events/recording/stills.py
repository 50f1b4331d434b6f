"""An event's snapshot and thumbnail."""

from functools import cached_property

import cv2
import numpy as np

from ownflow.agent.frames import hidden

from ..detection.observation import Observation
from ..event import Box
from ..messages import Stills

_QUALITY = 85
_THUMBNAIL = (384, 288)
_CONTEXT = 1.8  # A thumbnail shows this many times the box's size,
_CLOSEST = 0.4  # and at least this share of the frame's height.


class Photographer:
    """For the events of one frame, which is rendered and encoded once for all of them."""

    def __init__(self, seen: Observation) -> None:
        self._seen = seen

    def stills(self, place: Box | None = None) -> Stills:
        """The thumbnail shows `place`, which is in fractions of the frame."""
        crop = _around(self._picture, place or (0, 0, 1, 1))
        scale = min(_THUMBNAIL[0] / crop.shape[1], _THUMBNAIL[1] / crop.shape[0])
        if scale < 1:
            crop = cv2.resize(crop, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        return Stills(self._snapshot, _jpeg(crop))

    @cached_property
    def _picture(self) -> np.ndarray:
        return hidden(self._seen.frame.original(), self._seen.ignored)

    @cached_property
    def _snapshot(self) -> bytes:
        return _jpeg(self._picture)


def _around(picture: np.ndarray, place: Box) -> np.ndarray:
    frame = np.array(picture.shape[1::-1])
    low, high = np.reshape(place, (2, 2)) * frame
    shape = np.array(_THUMBNAIL) / _THUMBNAIL[1]
    extent = np.minimum(shape * max(*(_CONTEXT * (high - low) / shape), _CLOSEST * frame[1]), frame)
    corner = np.clip((low + high - extent) / 2, 0, frame - extent)
    (x0, y0), (x1, y1) = np.floor(corner).astype(int), np.ceil(corner + extent).astype(int)
    return picture[y0:y1, x0:x1]


def _jpeg(rgb: np.ndarray) -> bytes:
    bgr = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, (cv2.IMWRITE_JPEG_QUALITY, _QUALITY))[1].tobytes()
