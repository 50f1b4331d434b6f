"""The recent past as H.264, in memory. It is encoded once, so a clip costs only a copy, however many overlap."""

import io
import math
from collections import deque
from collections.abc import Sequence
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

import av
import cv2
import numpy as np

from ownflow.agent.frames import hidden

from ...sources import Size
from ..event import Box

_TICK = Fraction(1, 1000)
_RATE = 12  # Frames a second, at most.
_KEYFRAME_SECONDS = 1.0
_LONGEST_SHOT = 2.5  # Seconds for which a clip shows one frame, at most.
_MOST_PIXELS = 640 * 480
_BT601 = 6  # The matrix that OpenCV converts with.
_OPTIONS = {"preset": "ultrafast", "tune": "zerolatency", "crf": "27", "forced-idr": "1"}


class _Shot(NamedTuple):
    time: float
    data: bytes
    is_keyframe: bool


class Film:
    """For frames of one size with the same ignored regions. It holds the last `seconds`."""

    def __init__(self, size: Size, ignored: Sequence[Box], seconds: float) -> None:
        self.layout = size, ignored
        self._ignored, self._seconds = ignored, seconds + _KEYFRAME_SECONDS
        scale = min(1, math.sqrt(_MOST_PIXELS / math.prod(size)))
        self._width, self._height = (2 * int(side * scale / 2) for side in size)
        self._shots: deque[_Shot] = deque()
        self._due = self._keyframe_due = -math.inf
        self._count = 0
        codec = self._codec = av.CodecContext.create("libx264", "w")
        codec.width, codec.height, codec.pix_fmt, codec.colorspace = self._width, self._height, "yuv420p", _BT601
        codec.time_base, codec.framerate = Fraction(1, _RATE), Fraction(_RATE)
        codec.thread_count, codec.options = 1, dict(_OPTIONS)

    def add(self, rgb: np.ndarray, time: float) -> None:
        if time < self._due:
            return
        self._due = time + 0.75 / _RATE  # Every third frame of 30, and every other one of 25.
        rgb = hidden(rgb, self._ignored)
        if rgb.shape[:2] != (self._height, self._width):
            rgb = cv2.resize(rgb, (self._width, self._height), interpolation=cv2.INTER_LINEAR)
        frame = av.VideoFrame.from_ndarray(np.asarray(cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_I420), np.uint8), "yuv420p")
        frame.pts, self._count = self._count, self._count + 1
        if time >= self._keyframe_due:
            frame.pict_type, self._keyframe_due = av.video.frame.PictureType.I, time + _KEYFRAME_SECONDS
        self._shots += (_Shot(time, bytes(packet), packet.is_keyframe) for packet in self._codec.encode(frame))
        while time - self._shots[0].time > self._seconds:
            self._shots.popleft()

    def clip(self, start: float, end: float) -> bytes | None:
        """An MP4 file, which begins at the last keyframe before `start`, or else at the first."""
        shots = [shot for shot in self._shots if shot.time <= end]
        keyframes = [index for index, shot in enumerate(shots) if shot.is_keyframe]
        if not keyframes:
            return None
        shots = shots[max((index for index in keyframes if shots[index].time <= start), default=keyframes[0]) :]
        lengths = [*(min(b.time - a.time, _LONGEST_SHOT) for a, b in pairwise(shots)), 1 / _RATE]
        file, elapsed = io.BytesIO(), 0.0
        with av.open(file, "w", "mp4") as container:
            stream = container.add_mux_stream("h264", _RATE, width=self._width, height=self._height)
            for shot, length in zip(shots, lengths, strict=True):
                packet = av.Packet(shot.data)
                packet.stream, packet.time_base, packet.is_keyframe = stream, _TICK, shot.is_keyframe
                packet.pts = packet.dts = round(elapsed / _TICK)
                packet.duration, elapsed = round(length / _TICK), elapsed + length
                container.mux(packet)
        return file.getvalue()
