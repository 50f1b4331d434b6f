"""Which light the scene is in. Things look different in each."""

import numpy as np

_STEPS = (24, 48, 96)  # Grey levels between one brightness and the next.
_STICKY = 1.15  # How far past a step the brightness must go, so that a scene near one keeps its light.
_FAINT = 2  # Grey levels between colours, up to which a pixel is grey, as under infrared.
_MOSTLY = 0.9  # Of the pixels. One red coat does not make a grey scene a coloured one.

LIGHTS = tuple(f"{hue}{step}" for hue in ("colour", "grey") for step in range(len(_STEPS) + 1))


def brightness(picture: np.ndarray) -> float:
    return float(picture[::8, ::8].mean())


class Light:
    def __init__(self) -> None:
        self._step = len(_STEPS)

    def update(self, picture: np.ndarray) -> str:
        """One of `LIGHTS`."""
        level = brightness(picture)
        lowest, highest = np.searchsorted(_STEPS, [level / _STICKY, level * _STICKY]).tolist()
        self._step = min(max(self._step, lowest), highest)
        grey = np.mean(np.ptp(picture[::8, ::8], axis=2) <= _FAINT) > _MOSTLY
        return f"{'grey' if grey else 'colour'}{self._step}"
