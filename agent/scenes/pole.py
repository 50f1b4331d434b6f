"""The barber's pole of the paper's Fig. 3: it turns on the spot, yet its stripes seem to climb."""

from collections.abc import Iterator

import numpy as np

from .paint import coat, fill, grid, noise, ramp
from .stage import Shot, Size, pixels_per_unit, to_frame

_RADIUS, _HALF_HEIGHT, _PITCH = 36.0, 84.0, 120.0  # Scene units; a stripe rises one pitch in one turn.
_TURN = 0.07  # Radians a frame.
_STRIPES = ((0.0, (206, 36, 44)), (np.pi, (34, 70, 168)))  # Phase and colour, on white.


class BarberPole(Iterator[Shot]):
    """`flow` is the surface's true motion, which is to the right. The striped cylinder has id 1.

    The stripes alone cannot tell that motion from a climb of `climb` pixels a frame.
    """

    def __init__(self, size: Size = (320, 240), seed: int = 0) -> None:
        unit = pixels_per_unit(size)
        self.climb = _TURN / (2 * np.pi) * _PITCH * unit
        z = grid(*size) / unit
        self._shop = to_frame(_shop(z, unit, seed).clip(0, 255))
        self._inside = (np.abs(z.real) < _RADIUS) & (np.abs(z.imag) < _HALF_HEIGHT)
        z = z[self._inside][None]
        longitude = np.arcsin(z.real / _RADIUS)
        self._phase = longitude - 2 * np.pi * z.imag / _PITCH
        self._softness = np.minimum(1 / (unit * _RADIUS * np.cos(longitude)) + 0.04 / unit, 1)
        self._light = 0.45 + 0.55 * np.cos(longitude + 0.2).clip(0)
        self._gleam = 0.45 * ramp(np.abs(longitude + 0.45), 0.22, 0)
        self._travel = unit * (z.real - _RADIUS * np.sin(longitude - _TURN))[0]
        self._frames = 0

    def __next__(self) -> Shot:
        phase = self._phase - _TURN * self._frames % (2 * np.pi)
        surface = fill(phase, (250, 247, 240))
        for start, colour in _STRIPES:
            coat(surface, colour, ramp((np.cos(phase - start) - 0.65) / self._softness, -1, 1))
        surface *= self._light
        coat(surface, (255, 255, 255), self._gleam)
        frame, flow = self._shop.copy(), np.zeros((*self._inside.shape, 2), np.float32)
        frame[self._inside] = to_frame(surface)[0]
        if self._frames:
            flow[self._inside, 0] = self._travel
        self._frames += 1
        return Shot(frame, flow, self._inside.astype(np.uint8))


def _shop(z: np.ndarray, unit: float, seed: int) -> np.ndarray:
    """All that stands still: a tiled wall, the pole's shadow and its brass caps."""
    row, y = np.divmod(z.imag, 24)
    column, x = np.divmod(z.real + 26 * row, 52)
    wall = fill(z, (58, 112, 106)) * (1 + 0.12 * noise(column + 1j * row, seed) + 0.1 * noise(z / 7, seed, 3))
    coat(
        wall,
        (176, 190, 180),
        0.7 * ramp(np.minimum(12 - np.abs(y - 12), 26 - np.abs(x - 26)), 1 + 0.7 / unit, 0),
    )
    wall *= 1 - 0.5 * ramp(np.abs(z.real - 14), 52, 26) * ramp(np.abs(z.imag - 8), 116, 90)
    beyond = np.abs(z.imag) - _HALF_HEIGHT
    collar = np.maximum(np.abs(z.real) - _RADIUS - 5, np.abs(beyond - 4) - 5)
    dome = np.maximum((np.abs(z.real / 34 + 1j * (beyond - 8) / 20) - 1) * 20, 8 - beyond)
    for outline, width in ((dome, 34), (collar, _RADIUS + 5)):
        brass = fill(z, (120, 84, 34))
        coat(brass, (250, 220, 140), ramp(np.abs(z.real / width + 0.35), 1.1, 0))
        wall += (brass - wall) * ramp(outline * unit, 0.7, -0.7)
    return wall
