"""The photo cut-out stream under three cameras. Its photos are scikit-image's, and never trained on."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
from skimage import data

from ownflow.agent.scenes import Cutouts, Sensor, Shot
from ownflow.agent.scenes.paint import grid, noise, ramp
from ownflow.agent.scenes.stage import Size

SIZE = (320, 240)


@cache
def photos() -> list[np.ndarray]:
    return [data.astronaut(), data.coffee(), data.chelsea(), data.rocket(), *data.stereo_motorcycle()[:2]]


def plain(seed: int = 0, size: Size = SIZE) -> Iterator[Shot]:
    """Noise σ = 2."""
    return Cutouts(size, seed, photos())


def dim(seed: int = 0, size: Size = SIZE) -> Iterator[Shot]:
    """30% of the light, and noise σ = 4."""
    sensor = Sensor(4, seed)
    return (sensor(shot, 0.3) for shot in Cutouts(size, seed, photos(), noise=0))


def webcam(seed: int = 0, size: Size = SIZE) -> Iterator[Shot]:
    """Flat walls, a lamp that auto-exposure has to follow, rolling mains flicker, noise σ = 2 and MJPEG."""
    sensor, exposure = Sensor(2, seed), 1.0
    rows = np.linspace(0, 1, size[1])[:, None, None]
    walls = _with_walls(photos()[seed % len(photos())], seed)
    for time, shot in enumerate(Cutouts(size, seed, photos(), walls, noise=0)):
        lamp = 1.0 if (time + 60) // 130 % 2 else 0.75
        flicker = 1 + 0.015 * np.sin(2 * np.pi * (1.5 * rows + 0.31 * time))
        frame = sensor(shot, lamp * exposure * flicker).frame
        exposure *= (120 / frame[::4, ::4].mean()) ** 0.1
        _, jpeg = cv2.imencode(".jpg", frame[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 70])
        yield replace(shot, frame=np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR_RGB)))


def still(seed: int = 0, size: Size = SIZE) -> Iterator[Shot]:
    """Copies of one frame, each with its own noise of σ = 2."""
    sensor, shot = Sensor(2, seed), next(Cutouts(size, seed, photos(), noise=0))
    while True:
        yield sensor(shot)


def _with_walls(photo: np.ndarray, seed: int) -> np.ndarray:
    """Paints over about 40% of a photo in one gently shaded colour."""
    z = grid(photo.shape[1], photo.shape[0])
    wall = np.multiply.outer(1 + 0.05 * noise(z / 200, seed), (196, 190, 176))
    cover = ramp(np.sin(z.real / 45 + seed), 0.28, 0.32)[..., None]
    return (photo + (wall - photo) * cover).astype(np.uint8)


class Jump(NamedTuple):
    previous: np.ndarray
    current: np.ndarray
    shift: np.ndarray  # In pixels, x and y.
    scored: np.ndarray  # The pixels that moved by it, and that both frames show.


def _jump_parts(size: Size, share: float, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Two photos as wide and high as two frames, and a mostly level shift."""
    angle = np.random.default_rng(seed).uniform(-0.5, 0.5) + np.pi * seed
    behind, ahead = (cv2.resize(photos()[(seed + k) % 3], (2 * size[0], 2 * size[1])) for k in (0, 1))
    return behind, ahead, np.rint(share * size[0] * np.array([np.cos(angle), np.sin(angle)])).astype(int)


def pan(size: Size, share: float, seed: int) -> Jump:
    (photo, _, shift), (width, height) = _jump_parts(size, share, seed), size
    corners = np.array(size) // 2, np.array(size) // 2 - shift
    previous, current = (np.ascontiguousarray(photo[y : y + height, x : x + width]) for x, y in corners)
    origins = np.indices(size).T - shift
    return Jump(previous, current, shift, ((origins >= 0) & (origins < size)).all(axis=-1))


def thing(size: Size, share: float, seed: int) -> Jump:
    """A square, a fifth of the width on a side."""
    (behind, ahead, shift), side = _jump_parts(size, share, seed), size[0] // 5
    previous, current, scored = cv2.resize(behind, size), cv2.resize(behind, size), np.zeros(size[::-1], bool)
    corner, look = (np.array(size) - side - shift) // 2, cv2.resize(ahead, (side, side), interpolation=cv2.INTER_AREA)
    for frame, (x, y) in ((previous, corner), (current, corner + shift)):
        frame[y : y + side, x : x + side] = look
    scored[y : y + side, x : x + side] = True
    return Jump(previous, current, shift, scored)


JUMPS = {"pan": pan, "thing": thing}
STREAMS: dict[str, Callable[..., Iterator[Shot]]] = {"plain": plain, "dim": dim, "webcam": webcam}
