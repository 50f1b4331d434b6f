"""A generated crowd: many small things that wander over a table and pass over each other."""

from collections.abc import Iterator
from itertools import cycle

import numpy as np

from ownflow.agent.scenes import Sensor, looks
from ownflow.agent.scenes.stage import Pose, Sprite, Stage

from .streams import SIZE

RATE = 30  # Frames a second.
_RADII = 3, 7  # Pixels.
_SPEEDS = 0.4, 1.5  # Pixels a frame.
_LOOKS = looks.ladybird, looks.lime, looks.button, looks.spinning_top


def crowd(count: int = 64, seed: int = 0) -> Iterator[tuple[np.ndarray, dict[int, list[float]]]]:
    """Frames without end, each with the box of every thing."""
    rng, sensor, stage = np.random.default_rng(seed), Sensor(2, seed), Stage(SIZE, looks.table(SIZE, 1, seed))
    radii, middle = np.linspace(*_RADII, count), np.divide(SIZE, 2)
    sprites = [Sprite.painted(look, radius, shadow=0.2) for look, radius in zip(cycle(_LOOKS), radii, strict=False)]
    limits = middle - 2 * _RADII[1]
    places = rng.uniform(-limits, limits, (count, 2))
    speeds, headings = rng.uniform(*_SPEEDS, count), rng.uniform(0, 2 * np.pi, count)
    while True:
        shot = stage.shoot([(sprite, Pose(complex(*place))) for sprite, place in zip(sprites, places, strict=True)])
        boxes = np.hstack([places + middle - radii[:, None], places + middle + radii[:, None]])
        yield sensor(shot).frame, dict(enumerate(boxes.tolist(), 1))
        inward = np.angle(-places.view(complex)[:, 0] * np.exp(-1j * headings))
        near_edge = (np.abs(places) > limits - 2 * _RADII[1]).any(1)
        headings += np.where(near_edge, 0.12 * np.sign(inward), rng.normal(0, 0.04, count))
        places += speeds[:, None] * np.stack([np.cos(headings), np.sin(headings)], 1)
