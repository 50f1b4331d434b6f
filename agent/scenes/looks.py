"""What the table and the things on it look like from above. Each thing fills the unit disc and faces +x."""

import numpy as np

from .paint import coat, fill, grid, noise, ramp
from .stage import Size, Sprite

Painting = tuple[np.ndarray, np.ndarray]


def table(size: Size, unit: float, seed: int) -> Sprite:
    """Oak planks under a lamp, at `unit` pixels per scene unit."""
    z = grid(*size) / unit
    plank, across = np.divmod(z.imag + 29, 58)
    x = z.real + 311 * plank
    rings = z.imag / 6.5 + 2.6 * noise(x / 120 + 1j * z.imag / 26, seed, 2)
    wood = fill(z, (218, 176, 124))
    coat(wood, (190, 138, 88), 0.4 + 0.5 * noise(x / 170 + 1j * z.imag / 30, seed + 1, 2))
    coat(wood, (150, 100, 58), 0.36 * (0.5 + 0.5 * np.sin(2 * np.pi * rings)) ** 3)
    wood *= 1 + 0.11 * noise(x / 9 + 1j * z.imag / 1.7, seed + 2, 2)
    joint = np.minimum(np.minimum(across, 58 - across), np.abs(x % 420 - 210))
    coat(wood, (92, 58, 32), 0.62 * ramp(joint, 0.8 + 0.7 / unit, 0))
    wood *= 1.05 - 0.24 * ramp(np.abs(z + 35 + 30j), 30, 290)
    return Sprite(wood.clip(0, 255))


def _dome(radius: np.ndarray, depth: float) -> np.ndarray:
    """The light on a rounded top. It comes from above, so it stays right as the thing turns."""
    return 1 - depth * np.minimum(radius, 1) ** 4


def _spokes(z: np.ndarray, count: int) -> np.ndarray:
    """The distance to the nearest of `count` evenly spaced spokes."""
    return np.abs((np.angle(z) * count / (2 * np.pi) + 0.5) % 1 - 0.5) * 2 * np.pi / count * np.abs(z)


def ladybird(z: np.ndarray) -> Painting:
    ink, half = (26, 22, 26), z.real + 1j * np.abs(z.imag)
    shell = np.abs((z.real + 0.1) / 0.9 + 1j * z.imag / 0.93)
    head = np.abs((z.real - 0.64) / 0.38 + 1j * z.imag / 0.46) < 1
    picture = fill(z, (232, 44, 36)) * (1 + 0.08 * noise(z * 7, 1, 2))
    for spot, radius in (
        (0.16 + 0.52j, 0.19),
        (-0.2 + 0.24j, 0.15),
        (-0.38 + 0.62j, 0.15),
        (-0.68 + 0.26j, 0.14),
    ):
        coat(picture, ink, np.abs(half - spot) < radius)
    coat(picture, ink, half.imag < 0.028)
    coat(picture, (255, 236, 226), 0.4 * ramp(np.abs(z + 0.02), 0.55, 0))
    picture *= _dome(shell, 0.4)
    coat(picture, ink, (shell > 1) | (np.abs(z - 1.1) < 0.68))
    coat(picture, (248, 244, 232), np.abs(half - (0.76 + 0.22j)) < 0.115)
    legs = (_spokes(z, 10) < 0.045) & (half.imag > 0.4) & (np.abs(z + 0.08) < 1.08)
    return picture, (shell < 1) | head | (legs & (z.real < 0.6))


def lime(z: np.ndarray) -> Painting:
    r = np.abs(z)
    picture = fill(z, (150, 200, 58))
    coat(picture, (212, 234, 130), 0.4 + 0.6 * noise(r * 4 + 9j * np.angle(z), 2, 2))
    coat(picture, (240, 246, 208), (_spokes(z, 9) < 0.035) | (r < 0.12) | (r > 0.76))
    coat(picture, (58, 136, 44), ramp(r, 0.82, 0.9))
    return picture * _dome(r, 0.12), r < 1


def biscuit(z: np.ndarray) -> Painting:
    r = np.abs(z)
    picture = fill(z, (104, 62, 40)) * (1 + 0.3 * noise(z * 6, 3, 3))
    chips = [0.1 + 0.06j, *(0.6 * np.exp(0.9j * k) * (1 + 0.16 * np.sin(4 * k)) for k in range(7))]
    nearest = np.min([np.abs(z - chip) for chip in chips], axis=0) + 0.07 * noise(z * 6, 4)
    picture *= 1 - 0.35 * ramp(nearest, 0.22, 0.12)
    coat(picture, (250, 236, 208), nearest < 0.125)
    return picture * _dome(r, 0.35), r < 0.985 + 0.035 * noise(z * 4, 5)


def button(z: np.ndarray) -> Painting:
    r = np.abs(z)
    picture = fill(z, (36, 116, 204))
    coat(picture, (130, 196, 244), 0.25 + 0.5 * noise(z.real * 2.5 + 6j * z.imag, 6, 3))
    picture *= 1 - 0.4 * ramp(np.abs(r - 0.66), 0.13, 0) + 0.25 * ramp(np.abs(r - 0.83), 0.1, 0)
    corner = np.abs(z.real) + 1j * np.abs(z.imag)
    coat(picture, (14, 30, 62), np.abs(corner - (0.22 + 0.22j)) < 0.13)
    coat(picture, (248, 244, 232), (np.abs(corner.real - corner.imag) < 0.06) & (r < 0.32))
    return picture * _dome(r, 0.25), r < 1


def spinning_top(z: np.ndarray) -> Painting:
    r = np.abs(z)
    picture = fill(z, (252, 246, 236))
    coat(picture, (138, 66, 184), np.sin(5 * np.angle(z) + 4.5 * r) > -0.2)
    coat(picture, (250, 196, 60), (r > 0.86) | (r < 0.24))
    coat(picture, (120, 74, 30), r < 0.1)
    return picture * _dome(r, 0.25) * (1 + 0.06 * noise(z * 7, 7, 2)), r < 1
