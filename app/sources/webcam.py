"""Cameras that are plugged into this machine."""

import os
import sys
import time
from collections.abc import Callable, Generator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from ..errors import UserError
from .frames import Picture, Size, Sizing
from .rendering import resize
from .timing import Timeline

MODES = ((640, 480), (1280, 720), (1920, 1080))

_MJPG = cv2.VideoWriter.fourcc(*"MJPG")  # Over USB 2, raw video reaches 30 frames a second only up to 640x480.
_FAILED_READS = 3  # In a row. A camera that is warming up fails one or two.
_BROWSER = "or use the source 'browser', which takes the camera of the device that shows the viewer"
_SETTINGS = {
    "darwin": "System Settings > Privacy & Security > Camera",
    "win32": "Settings > Privacy & security > Camera",
}


@dataclass(frozen=True)
class Webcam:
    """`device` is an index, or on Linux a path."""

    device: str
    capture: Callable[..., cv2.VideoCapture] = cv2.VideoCapture
    platform: str = sys.platform

    def pictures(self, sizing: Sizing) -> Generator[Picture]:
        """Until the camera fails. It is then released, so that it keeps its number when plugged in again."""
        capture = self._open()
        try:
            if not capture.isOpened():
                raise self._unavailable()
            for setting in self._settings(sizing):
                capture.set(*setting)  # A camera that lacks a mode gives its nearest.
            timeline, size = Timeline(), None
            while (bgr := _read(capture)) is not None:
                before, size = size, (bgr.shape[1], bgr.shape[0])
                now = timeline.advance(None, time.monotonic())
                yield Picture(size, partial(_render, bgr), now, cut=size != before or timeline.jumped)
            if size is None:
                raise self._unavailable()
            raise UserError(f"camera {self.device} stopped sending pictures: it may have been unplugged")
        finally:
            capture.release()

    def ask_permission(self) -> None:
        """Call from the main thread: on macOS, only there can OpenCV show the system's question."""
        if self.platform == "darwin":
            self._open().release()

    def _open(self) -> cv2.VideoCapture:
        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)  # It would warn at every retry.
        if self.platform == "linux":
            return self.capture(str(self._node), cv2.CAP_V4L2)
        if not self.device.isdecimal():
            raise UserError(f"on this system a camera is an index such as 0, got {self.device}")
        # On Windows, Media Foundation takes seconds to open a camera, and as long again for each setting.
        backend = {"darwin": cv2.CAP_AVFOUNDATION, "win32": cv2.CAP_DSHOW}.get(self.platform, cv2.CAP_ANY)
        return self.capture(int(self.device), backend)

    def _settings(self, sizing: Sizing) -> list[tuple[int, float]]:
        """The smallest mode that covers the working size, in the order that each backend needs."""
        need = sizing(MODES[0])
        width, height = next((m for m in MODES if m[0] >= need[0] and m[1] >= need[1]), need)
        size: list[tuple[int, float]] = [
            (cv2.CAP_PROP_FRAME_WIDTH, width),
            (cv2.CAP_PROP_FRAME_HEIGHT, height),
        ]
        rate, encoding = (cv2.CAP_PROP_FPS, 30), (cv2.CAP_PROP_FOURCC, _MJPG)
        if self.platform == "linux":  # The sizes on offer depend on the encoding, and the rates on both.
            return [encoding, *size, rate]
        if self.platform == "win32":  # DirectShow forgets the encoding when the rate or the size is set.
            return [rate, *size, encoding]
        return [*size, rate]

    @property
    def _node(self) -> Path:
        return Path(f"/dev/video{int(self.device)}" if self.device.isdecimal() else self.device)

    def _unavailable(self) -> UserError:
        if self.platform != "linux":
            where = _SETTINGS.get(self.platform, "the system's settings")
            cause = f"camera {self.device} is missing, busy or forbidden. Free it, allow it in {where}"
        elif not self._node.exists():
            cause = f"there is no camera at {self._node}. Plug one in (Docker and WSL see none unless given one)"
        elif not os.access(self._node, os.R_OK | os.W_OK):
            cause = f"this user is forbidden to open {self._node}. Join the group 'video'"
        else:
            cause = f"{self._node} is busy or gives no video. Close the program that uses it, try another index"
        return UserError(f"{cause}, {_BROWSER}")


def _read(capture: cv2.VideoCapture) -> np.ndarray | None:
    for _ in range(_FAILED_READS):
        try:
            ok, bgr = capture.read()
        except cv2.error:  # A torn MJPEG frame.
            continue
        if ok:
            return bgr
    return None


def _render(bgr: np.ndarray, size: Size) -> np.ndarray:
    """DirectShow gives a monochrome camera's picture as one channel."""
    return cv2.cvtColor(resize(bgr, size), cv2.COLOR_GRAY2RGB if bgr.ndim == 2 else cv2.COLOR_BGR2RGB)
