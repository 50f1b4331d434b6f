"""From a decoder's or a webcam's pixels to RGB at the working size, as a player would show them."""

import struct
import threading
from dataclasses import dataclass
from functools import partial
from typing import Self

import cv2
import numpy as np
from av import AVRational, VideoFrame
from av.sidedata.sidedata import SideDataContainer
from av.video.reformatter import ColorPrimaries, ColorTrc, Interpolation, VideoReformatter

from .contrast import Contrast, has_alpha, is_deep
from .frames import Size

_SHRINK = Interpolation.AREA | Interpolation.FULL_CHR_H_INT | Interpolation.ACCURATE_RND
_HDR = (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)


class _Converters(threading.local):
    """Kept between pictures and laps: setting one up takes a millisecond, and for HDR a second."""

    def __init__(self) -> None:
        self.scaler, self.tone_mapper = VideoReformatter(), VideoReformatter()


_converters = _Converters()


@dataclass(frozen=True)
class Renderer:
    """One stream's range, pixel shape and orientation."""

    contrast: Contrast
    pixel_aspect: float = 1
    transposed: bool = False
    x_step: int = 1
    y_step: int = 1

    @classmethod
    def of(cls, frame: VideoFrame, contrast: Contrast, pixel_aspect: AVRational | None = None) -> Self:
        """The display matrix shows (x, y) at (a·x + c·y, b·x + d·y), which covers turns and mirrors."""
        # `frame.side_data` would tie the frame into a cycle, and keep its pixels until a full collection.
        matrix = SideDataContainer(frame).get("DISPLAYMATRIX")  # type: ignore[call-arg]
        a, b, _, c, d = struct.unpack_from("=5i", bytes(matrix)) if matrix else (1, 0, 0, 0, 1)
        transposed = abs(b) > abs(a)
        x, y = (c, b) if transposed else (a, d)
        aspect = float(pixel_aspect) if pixel_aspect and 0.1 <= pixel_aspect <= 10 else 1
        contrast.fit(frame)
        return cls(contrast, aspect, transposed, -1 if x < 0 else 1, -1 if y < 0 else 1)

    def size(self, frame: VideoFrame) -> Size:
        width = max(round(frame.width * self.pixel_aspect), 1)
        return (frame.height, width) if self.transposed else (width, frame.height)

    def render(self, frame: VideoFrame, size: Size) -> np.ndarray:
        """Ordinary video is shrunk and converted in one pass, so that no full-size RGB picture is ever made."""
        width, height = size[::-1] if self.transposed else size
        if frame.interlaced_frame:  # Its two fields are two moments: keep one.
            rgb = resize(self._convert(frame, width, frame.height)[::2], (width, height))
        else:
            rgb = self._convert(frame, width, height)
        if self.transposed:
            rgb = rgb.swapaxes(0, 1)
        return np.ascontiguousarray(rgb[:: self.y_step, :: self.x_step])

    def _convert(self, frame: VideoFrame, width: int, height: int) -> np.ndarray:
        if is_deep(frame) and frame.color_trc not in _HDR:
            return resize(self.contrast.to_rgb(frame), (width, height))
        if has_alpha(frame):  # Over black, and before shrinking, which would mix hidden pixels in.
            rgba = _converters.scaler.reformat(frame, format="rgba", threads=1).to_ndarray()
            return resize(cv2.cvtColor(rgba, cv2.COLOR_RGBA2mRGBA), (width, height))[..., :3]
        return _scale(frame, width, height)


def _scale(frame: VideoFrame, width: int, height: int) -> np.ndarray:
    shrink = partial(_converters.scaler.reformat, frame, width, height, interpolation=_SHRINK, threads=1)
    if frame.color_trc not in _HDR:
        return shrink("rgb24").to_ndarray()
    trc, primaries = ColorTrc.IEC61966_2_1, ColorPrimaries.BT709  # sRGB.
    return _converters.tone_mapper.reformat(
        shrink("yuv444p16le"), format="rgb24", dst_color_trc=trc, dst_color_primaries=primaries, threads=1
    ).to_ndarray()


def resize(image: np.ndarray, size: Size) -> np.ndarray:
    shrinks = size[0] <= image.shape[1] and size[1] <= image.shape[0]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)
