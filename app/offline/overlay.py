"""`overlay.mp4`: each field drawn over the frame, in a grid, at the source's own timing."""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np

from ownflow.agent import FieldSpec

from ..colour import colourise
from ..events.zones import Zone
from ..sources import Frame, Size
from .staged_file import StagedFile

_TICK = Fraction(1, 90_000)
_LONGEST_STEP = 3600.0  # Seconds. MP4 cannot state a gap of some hours.
_WITH_TRACKS = ("instances", "labels")
_WHITE, _YELLOW = (255, 255, 255), (255, 220, 0)
_MUXING = {"movflags": "hybrid_fragmented+frag_keyframe", "flush_packets": "1"}
_BT601 = 6  # FFmpeg's code for the matrix that it converts with; unstated, players would guess by size.


class OverlayVideo:
    """H.264 in fragments, which survive a crash and become a plain MP4 on closing."""

    def __init__(self, path: Path, specs: Sequence[FieldSpec], size: Size, zones: Sequence[Zone]) -> None:
        width, height = size
        columns = math.ceil(math.sqrt(len(specs)))
        rows = math.ceil(len(specs) / columns)
        self._sheet = np.zeros((_even(rows * height), _even(columns * width), 3), np.uint8)
        corners = [(index // columns * height, index % columns * width) for index in range(len(specs))]
        self._tiles = [
            (spec, self._sheet[y : y + height, x : x + width]) for spec, (y, x) in zip(specs, corners, strict=True)
        ]
        self._zones, self._file = zones, StagedFile(path)
        self._container = av.open(self._file, "w", "mp4", container_options=_MUXING)
        self._stream = self._container.add_stream(
            "libx264", 30, {"preset": "superfast", "crf": "20", "g": "60", "bf": "0"}
        )
        codec = self._stream.codec_context
        codec.height, codec.width = self._sheet.shape[:2]
        codec.pix_fmt, codec.colorspace, codec.time_base = "yuv420p", _BT601, _TICK
        self._converter = av.video.reformatter.VideoReformatter()
        self._tick, self._start = -1, math.inf

    def append(self, frame: Frame, arrays: Mapping[str, np.ndarray], tracks: Sequence[Mapping[str, Any]]) -> None:
        for spec, tile in self._tiles:
            drawn = draw(spec, arrays[spec.name], frame.rgb)
            tile[:] = _mark(drawn, tracks, self._zones) if spec.name in _WITH_TRACKS else drawn
        picture = self._converter.reformat(av.VideoFrame.from_ndarray(self._sheet), format="yuv420p", threads=1)
        self._start = max(min(self._start, frame.time), frame.time - self._tick * _TICK - _LONGEST_STEP)
        self._tick = max(round((frame.time - self._start) / _TICK), self._tick + 1)
        picture.pts, picture.time_base = self._tick, _TICK
        self._container.mux(self._stream.encode(picture))
        self._file.commit()

    def close(self) -> None:
        with self._file, self._container:
            self._container.mux(self._stream.encode(None))


def draw(spec: FieldSpec, array: np.ndarray, rgb: np.ndarray) -> np.ndarray:
    """One field over its dimmed frame, with its name in the corner."""
    height, width = rgb.shape[:2]
    colours = colourise(spec, array)
    if spec.stride > 1:
        colours = cv2.resize(colours, None, fx=spec.stride, fy=spec.stride)[:height, :width]
    tile = colours.copy() if spec.kind == "image" else cv2.addWeighted(rgb, 0.4, colours, 0.75, 0)
    _caption(tile, spec.name, 0, 0, _WHITE)
    return tile


def _mark(tile: np.ndarray, tracks: Sequence[Mapping[str, Any]], zones: Sequence[Zone]) -> np.ndarray:
    for zone in zones:
        points = np.rint(np.array(zone.points) * (np.array(tile.shape[1::-1]) - 1)).astype(np.int32)
        cv2.polylines(tile, [points], not zone.is_line, _YELLOW, 1, cv2.LINE_AA)
        _caption(tile, zone.name, int(points[0, 0]), int(points[0, 1]), _YELLOW)
    for track in tracks:
        x0, y0, x1, y1 = map(round, track["box"])
        cv2.rectangle(tile, (x0, y0), (x1, y1), _WHITE)
        _caption(tile, f"{track['id']} {track['label'] or ''}".strip(), x0, y0, _WHITE)
    return tile


def _caption(tile: np.ndarray, text: str, x: int, bottom: int, colour: tuple[int, int, int]) -> None:
    """On a dimmed ground, and moved into the tile if need be."""
    height, width = tile.shape[:2]
    scale = max(height / 560, 0.3)
    (length, tall), below = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, scale, 1)
    x, y = max(min(x, width - length - 4), 0), max(bottom - tall - below - 2, 0)
    tile[y : y + tall + below + 2, x : x + length + 4] //= 3
    cv2.putText(tile, text, (x + 2, y + tall + 1), cv2.FONT_HERSHEY_SIMPLEX, scale, colour, 1, cv2.LINE_AA)


def _even(length: int) -> int:
    return length + length % 2
