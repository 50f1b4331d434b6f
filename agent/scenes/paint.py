"""Painting with arrays. Points are complex numbers x + iy, with y down; pictures are C×H×W, from 0 to 255."""

import numpy as np

Colour = tuple[float, float, float]


def grid(width: int, height: int) -> np.ndarray:
    """The H×W pixel centres, measured from the middle of the picture."""
    x, y = np.arange(width) - (width - 1) / 2, np.arange(height) - (height - 1) / 2
    return (x[None] + 1j * y[:, None]).astype(np.complex64)


def sample(picture: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Bilinear values at points measured from the picture's middle. Beyond it, the border repeats."""
    channels, height, width = picture.shape
    x = np.minimum(np.maximum(points.real + (width - 1) / 2, 0), width - 1.001)
    y = np.minimum(np.maximum(points.imag + (height - 1) / 2, 0), height - 1.001)
    left, top = np.floor(x), np.floor(y)
    x -= left
    y -= top
    index = top.astype(np.intp) * width + left.astype(np.intp)
    flat = picture.reshape(channels, -1)
    a, b, c, d = (flat.take(index + shift, axis=1, mode="clip") for shift in (0, 1, width, width + 1))
    for near, far, share in ((a, b, x), (c, d, x), (a, c, y)):
        far -= near
        far *= share
        near += far
    return a


def blur(picture: np.ndarray, sigma: float) -> np.ndarray:
    """A Gaussian blur over the last two axes."""
    reach = int(np.ceil(2.5 * sigma))
    taps = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
    taps = (taps / taps.sum()).astype(np.float32)
    for _ in range(2):
        padded = np.pad(picture, [(0, 0)] * (picture.ndim - 1) + [(reach, reach)], mode="edge")
        length = picture.shape[-1]
        picture = np.asarray(sum(tap * padded[..., k : k + length] for k, tap in enumerate(taps)))
        picture = picture.swapaxes(-1, -2)
    return np.ascontiguousarray(picture, np.float32)


def noise(points: np.ndarray, seed: int, octaves: int = 1) -> np.ndarray:
    """Smooth noise within ±1, in blobs about one unit wide. Each octave adds detail half as large."""
    period = 64
    lattice = np.random.default_rng(seed).uniform(-1, 1, (1, period, period)).astype(np.float32)
    lattice = np.pad(lattice, ((0, 0), (0, 1), (0, 1)), mode="wrap")

    def eased(t: np.ndarray) -> np.ndarray:
        cell = np.floor(t)
        return cell % period + ramp(t - cell, 0, 1) - period / 2

    total, weights = np.zeros(points.shape, np.float32), 0.65 ** np.arange(octaves)
    for weight in weights / weights.sum():
        total += float(weight) * sample(lattice, eased(points.real) + 1j * eased(points.imag))[0]
        points = points * 2 + (17.3 + 5.7j)
    return total


def ramp(value: np.ndarray, start: float, end: float) -> np.ndarray:
    """Rises smoothly from 0 at `start` to 1 at `end`."""
    t = np.clip((value - start) / (end - start), 0, 1)
    return t * t * (3 - 2 * t)


def fill(points: np.ndarray, colour: Colour) -> np.ndarray:
    return np.array(colour, np.float32)[:, None, None] * np.ones(points.shape, np.float32)


def coat(picture: np.ndarray, colour: Colour, cover: np.ndarray) -> None:
    """Paints over the picture, in place, as far as `cover` (0 to 1, or a mask) says."""
    picture += (np.array(colour, np.float32)[:, None, None] - picture) * cover
