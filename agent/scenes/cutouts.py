"""Cut-outs of pictures that move, turn and scale over a moving picture."""

from collections.abc import Iterator, Sequence
from math import ceil, hypot, tau

import numpy as np

from .looks import Painting
from .paint import blur, coat, fill, grid, noise, sample
from .sensor import Sensor
from .stage import Pose, Shot, Size, Sprite, Stage, pixels_per_unit

_PIECES = 6
_PAN, _ZOOM = 70.0, 0.12  # The backdrop's largest shift, in scene units, and the log of its largest scale.


def pattern(seed: int, side: int = 256) -> np.ndarray:
    """A procedural H×W×3 texture with soft clouds, hard edges and fine grain."""
    rng, z = np.random.default_rng(seed), grid(side, side)
    picture = fill(z, tuple(rng.uniform(40, 215, 3)))
    for width in (70, 40, 22, 12):
        blobs = noise(z * np.exp(1j * rng.uniform(0, tau)).item() / width, int(rng.integers(2**31)), 2)
        coat(picture, tuple(rng.uniform(20, 235, 3)), 0.8 * (blobs > 0.25))
    picture = blur(picture, 0.6) * (1 + 0.3 * noise(z / 10, seed, 3))
    return picture.clip(0, 255).astype(np.uint8).transpose(1, 2, 0)


def cut_out(texture: np.ndarray, radius: float, unit: float, rng: np.random.Generator) -> Sprite:
    """A random polygon or blob of an H×W×3 texture. One texel is one scene unit, as is the radius."""
    picture = texture.transpose(2, 0, 1).astype(np.float32)
    slack = np.maximum(np.array(picture.shape[:0:-1]) / 2 - radius, 0)
    middle = complex(*rng.uniform(-slack, slack))
    corners = int(rng.integers(3, 8))
    lobes, polygon = rng.uniform(0.6, 1, corners), rng.random() < 0.5

    def look(z: np.ndarray) -> Painting:
        angle, sector = np.angle(z), tau / corners
        if polygon:
            edge = np.cos(sector / 2) / np.cos(angle % sector - sector / 2)
        else:
            edge = np.interp(angle, np.arange(corners) * sector, lobes, period=tau)
        return sample(picture, middle + z * radius), np.abs(z) < edge

    return Sprite.painted(look, radius * unit, shadow=0)


class _Wander:
    """A smooth path. Shift in x and y, angle and log scale are each the sum of two sine waves."""

    def __init__(self, reach: Sequence[float], speed: Sequence[float], rng: np.random.Generator) -> None:
        self._reach = np.array(reach)[:, None] / 2
        self._rate = np.divide(speed, reach)[:, None] * rng.uniform(0.5, 1.3, (4, 2))
        self._phase = rng.uniform(0, tau, (4, 2))

    def pose(self, time: int, unit: float) -> Pose:
        x, y, angle, growth = (self._reach * np.sin(self._rate * time + self._phase)).sum(axis=1)
        return Pose(complex(x, y) * unit, complex(np.exp(growth + 1j * angle)))


class Cutouts(Iterator[Shot]):
    """Speeds reach about 8 px a frame at 320×240.

    `textures` are H×W×3 uint8 pictures, procedural by default. The seed picks one as the backdrop, unless
    `backdrop` is given. `noise` is the sensor's σ in grey levels.
    """

    def __init__(
        self,
        size: Size = (320, 240),
        seed: int = 0,
        textures: Sequence[np.ndarray] | None = None,
        backdrop: np.ndarray | None = None,
        noise: float = 2.0,
    ) -> None:
        self._unit = unit = pixels_per_unit(size)
        width, height = size[0] / unit, size[1] / unit
        rng = np.random.default_rng(seed)
        textures = textures or [pattern(4 * seed + k) for k in range(4)]
        backdrop = textures[seed % len(textures)] if backdrop is None else backdrop
        reach = (hypot(width, height) / 2 + hypot(_PAN, _PAN)) * np.exp(_ZOOM)
        self._stage = Stage(size, _mirrored(backdrop, reach, unit))
        self._camera = _Wander((_PAN, _PAN, 0.25, _ZOOM), (2.6, 2.0, 0.004, 0.002), rng)
        self._pieces = [
            (
                cut_out(textures[(seed + k + 1) % len(textures)], rng.uniform(30, 56), unit, rng),
                _Wander((0.55 * width, 0.55 * height, 2.0, 0.3), (4.8, 4.0, 0.03, 0.008), rng),
            )
            for k in range(_PIECES)
        ]
        self._sensor, self._time = Sensor(noise, seed), 0

    def __next__(self) -> Shot:
        self._time += 1
        things = [(sprite, path.pose(self._time, self._unit)) for sprite, path in self._pieces]
        return self._sensor(self._stage.shoot(things, backdrop=self._camera.pose(self._time, self._unit)))


def _mirrored(texture: np.ndarray, reach: float, unit: float) -> Sprite:
    """A backdrop that extends `reach` scene units from its middle, and does not alias when drawn small."""
    picture = texture.transpose(2, 0, 1).astype(np.float32)
    if unit < 1:
        picture = blur(picture, 0.42 / unit)
    margins = [(max(ceil(reach - side / 2), 0),) * 2 for side in picture.shape[1:]]
    return Sprite(np.ascontiguousarray(np.pad(picture, [(0, 0), *margins], mode="reflect")), 1 / unit)
