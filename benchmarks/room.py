"""A dim, cluttered room in which four small objects take turns to fly a loop: one lap, with its labels."""

from cmath import rect
from math import pi, sin

import numpy as np

from ownflow.agent.scenes import Sensor, Shot
from ownflow.agent.scenes.cutouts import cut_out, pattern
from ownflow.agent.scenes.paint import fill, grid, noise, ramp
from ownflow.agent.scenes.stage import Pose, Sprite, Stage

from .streams import photos

NAMES = ("first", "second", "third", "fourth")
_SIDE = 256
_HOMES = (-78 - 40j, 70 - 62j, -52 + 76j, 84 + 48j)


def room_lap(seed: int = 0, turn: int = 200) -> list[Shot]:
    """Each object moves for `turn` frames. Each covers under 1% of the frame."""
    rng = np.random.default_rng(seed)
    textures = [*photos(), *(pattern(seed + k) for k in range(4))]
    stage = Stage((_SIDE, _SIDE), _furnished(textures, rng))
    sprites = [cut_out(pattern(seed + 4 + k)[::2, ::2], 15, 1, rng) for k in range(len(NAMES))]
    sensor, shots = Sensor(2, seed), []
    for mover, home in enumerate(_HOMES):
        for time in range(turn):
            done = sin(pi / 2 * time / turn) ** 2
            loop = 0.25 * home + 0.75 * home * rect(1, 2 * pi * done)
            poses = [Pose(place) for place in _HOMES]
            poses[mover] = Pose(loop, rect(1 + 0.3 * sin(2 * pi * done), 2 * pi * done))
            shots.append(sensor(stage.shoot(list(zip(sprites, poses, strict=True))), 0.4))
    return shots


def _furnished(textures: list[np.ndarray], rng: np.random.Generator) -> Sprite:
    """A wall and a floor, crowded with large and small things, lit from one corner."""
    z = grid(_SIDE, _SIDE)
    shell = np.where(z.imag < 20, fill(z, (170, 160, 140)), fill(z, (130, 96, 66))) * (1 + 0.1 * noise(z / 6, 0))
    clutter = [
        (cut_out(textures[k % len(textures)], radius, 1, rng), Pose(complex(*rng.uniform(-125, 125, 2))))
        for k, radius in enumerate([*rng.uniform(30, 55, 12), *rng.uniform(8, 20, 36)])
    ]
    picture = Stage((_SIDE, _SIDE), Sprite(shell)).shoot(clutter).frame.transpose(2, 0, 1)
    return Sprite(np.ascontiguousarray(picture * (1 - 0.5 * ramp(np.abs(z + 90 + 90j), 40, 300))))
