"""`overlay.mp4`: each field drawn over the frame, in a grid, at the source's own timing."""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from ownflow.agent import FieldSpec

from ..colour import colourise
from ..sources import Frame, Size

_TICK = Fraction(1, 90_000)
_BT601 = 6  # FFmpeg's code for the matrix that it converts with; unstated, players would guess by size.


class OverlayVideo:
    """H.264 in fragments, which survive a crash and become a plain MP4 on closing."""

    def __init__(self, path: Path, specs: Sequence[FieldSpec], size: Size) -> None:
        width, height = size
        columns = math.ceil(math.sqrt(len(specs)))
        rows = math.ceil(len(specs) / columns)
        self._sheet = np.zeros((_even(rows * height), _even(columns * width), 3), np.uint8)
        corners = [(index // columns * height, index % columns * width) for index in range(len(specs))]
        self._tiles = [
            (spec, self._sheet[y : y + height, x : x + width]) for spec, (y, x) in zip(specs, corners, strict=True)
        ]
        self._container = av.open(
            f"file:{path}", "w", "mp4", container_options={"movflags": "hybrid_fragmented+frag_keyframe"}
        )
        self._stream = self._container.add_stream(
            "libx264", 30, {"preset": "superfast", "crf": "20", "g": "60", "bf": "0"}
        )
        codec = self._stream.codec_context
        codec.height, codec.width = self._sheet.shape[:2]
        codec.pix_fmt, codec.colorspace, codec.time_base = "yuv420p", _BT601, _TICK
        self._converter = av.video.reformatter.VideoReformatter()
        self._tick = -1

    def append(self, frame: Frame, arrays: Mapping[str, np.ndarray]) -> None:
        for spec, tile in self._tiles:
            tile[:] = draw(spec, arrays[spec.name], frame.rgb)
        picture = self._converter.reformat(av.VideoFrame.from_ndarray(self._sheet), format="yuv420p", threads=1)
        self._tick = max(round(frame.time / _TICK), self._tick + 1)
        picture.pts, picture.time_base = self._tick, _TICK
        self._container.mux(self._stream.encode(picture))

    def close(self) -> None:
        with self._container:
            self._container.mux(self._stream.encode(None))


def draw(spec: FieldSpec, array: np.ndarray, rgb: np.ndarray) -> np.ndarray:
    """One field over its dimmed frame, with its name in the corner."""
    height, width = rgb.shape[:2]
    colours = colourise(spec, array)
    if spec.stride > 1:
        colours = cv2.resize(colours, None, fx=spec.stride, fy=spec.stride)[:height, :width]
    tile = colours.copy() if spec.kind == "image" else cv2.addWeighted(rgb, 0.4, colours, 0.75, 0)
    scale = max(height / 560, 0.3)
    (length, tall), below = cv2.getTextSize(spec.name, cv2.FONT_HERSHEY_SIMPLEX, scale, 1)
    tile[: tall + below + 4, : length + 8] //= 3
    cv2.putText(tile, spec.name, (4, tall + 2), cv2.FONT_HERSHEY_SIMPLEX, scale, (255, 255, 255), 1, cv2.LINE_AA)
    return tile


def _even(length: int) -> int:
    return length + length % 2
