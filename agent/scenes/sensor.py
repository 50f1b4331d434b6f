"""What a camera's sensor does to a perfect picture."""

from dataclasses import replace

import numpy as np

from .stage import Shot


class Sensor:
    """Scales the light by a gain, then adds Gaussian noise of `noise` grey levels."""

    def __init__(self, noise: float, seed: int = 0) -> None:
        self._noise, self._rng = noise, np.random.default_rng(seed)

    def __call__(self, shot: Shot, gain: float | np.ndarray = 1.0) -> Shot:
        light = shot.frame * np.asarray(gain, np.float32)
        if self._noise:
            light += self._noise * self._rng.standard_normal(light.shape, np.float32)
        return replace(shot, frame=(light + 0.5).clip(0, 255).astype(np.uint8))
