"""Real footage as a worse camera would give it: shaking, in changing light, slow, or with dropped frames."""

from collections.abc import Callable, Iterable, Iterator
from math import pi, sin
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np

from .harness import read_video

_ZOOM = 1.06  # Hides the border while the camera shakes.
_SLOW = 5  # Frames a second.
_DROPPED = 0.3  # The share of frames.


class Take(NamedTuple):
    number: int  # Of the frame in its file.
    time: float
    frame: np.ndarray
    pose: np.ndarray = np.eye(2, 3)  # From the file's pixels to the frame's.

    def moved(self, picture: np.ndarray, interpolation: int = cv2.INTER_NEAREST) -> np.ndarray:
        """One of the file's pictures or masks, as this frame sees it."""
        size = picture.shape[1::-1]
        return cv2.warpAffine(picture, self.pose, size, flags=interpolation, borderMode=cv2.BORDER_REFLECT)


def takes(path: Path, limit: int | None = None) -> Iterator[Take]:
    with av.open(str(path)) as container:
        rate = float(container.streams.video[0].average_rate or 30)
    return (Take(number, number / rate, frame) for number, frame in enumerate(read_video(path, limit=limit)))


def shaking(source: Iterable[Take]) -> Iterator[Take]:
    """By about 2.5 px and 0.3° either way, with a jolt in every frame."""
    rng, offset = np.random.default_rng(0), np.zeros(3)
    for take in source:
        offset = 0.7 * offset + rng.normal(0, (1.8, 1.8, 0.2))
        height, width = take.frame.shape[:2]
        pose = cv2.getRotationMatrix2D((width / 2, height / 2), offset[2], _ZOOM)
        pose[:, 2] += offset[:2]
        yield (shaken := take._replace(pose=pose))._replace(frame=shaken.moved(take.frame, cv2.INTER_CUBIC))


def changing_light(source: Iterable[Take]) -> Iterator[Take]:
    """The exposure drifts by 15%, a cloud takes up to 30% as it passes, and a warm lamp is switched every 5 s."""
    for take in source:
        across = np.linspace(0, 1, take.frame.shape[1])[:, None]
        cloud = 1 - 0.3 * np.exp(-np.square((across - (take.time / 4 % 2 - 0.5)) / 0.22))
        lamp = (1.1, 1.0, 0.9) if take.time % 10 > 5 else (0.8, 0.8, 0.8)
        gain = (1 + 0.15 * sin(2 * pi * take.time / 7)) * cloud * lamp
        yield take._replace(frame=(take.frame * gain.astype(np.float32) + 0.5).clip(0, 255).astype(np.uint8))


def slow(source: Iterable[Take]) -> Iterator[Take]:
    last = -1
    for take in source:
        if (tick := int(take.time * _SLOW + 1e-6)) > last:
            last = tick
            yield take


def dropping(source: Iterable[Take]) -> Iterator[Take]:
    rng = np.random.default_rng(0)
    return (take for take in source if rng.random() > _DROPPED)


CONDITIONS: dict[str, Callable[[Iterable[Take]], Iterator[Take]]] = {
    "plain": iter,
    "shaking": shaking,
    "light": changing_light,
    "slow": slow,
    "dropped": dropping,
}
