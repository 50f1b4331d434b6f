"""Scripted table-top scenes in which things move alike, and differ only in who is touched by whom.

A thing either is struck and slides, or sets off by itself at the same pace just as another passes close by.
All scenes are 320×240, and positions are pixels x + iy from the middle.
"""

from cmath import phase, rect
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations, cycle
from math import ceil, pi, tau

import numpy as np

from ownflow.agent.scenes import Contact, Sensor, Shot, looks
from ownflow.agent.scenes.physics import confined
from ownflow.agent.scenes.stage import Look, Pose, Sprite, Stage

from .streams import SIZE

RADIUS = 20.0
NEAR_MISS = 8.0  # The gap at which one thing passes another, and the least that any others keep.
PAN = 1.2 + 0.5j  # Pixels a frame.
SETTLE = 10  # The frames that a trial goes on for after all things have stopped.
_CORNER = complex(SIZE[0] / 2 - RADIUS, SIZE[1] / 2 - RADIUS)
_OPEN = 105 + 70j  # Things slide to rest within this, so that there is room to get behind them.
_RUN_UP = np.r_[np.linspace(0.2, 1, 5), np.ones(8)]  # Speeds, as shares of the speed at the meeting.
_BRAKE, _SLIDE = np.linspace(0.75, 0, 4), np.linspace(1, 0, 18)


@dataclass(frozen=True)
class Take:
    """The places of N things in each of T frames. `contact` holds during the frames in `touching`."""

    places: np.ndarray
    contact: Contact | None = None
    touching: range = range(0)

    def is_clear(self) -> bool:
        """Whether no thing comes near another, unless it is meant to touch it."""
        for i, j in combinations(range(self.places.shape[1]), 2):
            meant = self.contact in (Contact(i + 1, j + 1), Contact(j + 1, i + 1))
            least = 2 * RADIUS + (0 if meant else NEAR_MISS)
            if np.abs(self.places[:, i] - self.places[:, j]).min() < least - 1e-6:
                return False
        return True

    def is_in_view(self, pan: complex = 0j) -> bool:
        places = self.places + self.shifts(pan)[:, None]
        return bool(((np.abs(places.real) <= _CORNER.real) & (np.abs(places.imag) <= _CORNER.imag)).all())

    def shifts(self, pan: complex) -> np.ndarray:
        """Where a pan puts the table in each frame."""
        return pan * (np.arange(len(self.places)) - len(self.places) / 2)


def _encounter(target: complex, velocity: complex, shove: int, swerve: float | None) -> tuple[np.ndarray, range]:
    """The T×2 places of an actor and its target, and the frames in which they move side by side.

    Without a `swerve` the actor strikes. With one it passes by, heading that many radians off the target.
    """
    ahead = velocity / abs(velocity)
    heading, meeting = velocity, target - 2 * RADIUS * ahead
    if swerve is not None:
        heading = velocity * rect(1, swerve)
        meeting = target - (2 * RADIUS + NEAR_MISS) * ahead * rect(1, swerve - np.sign(swerve) * pi / 2)
    paces = np.zeros((2, len(_RUN_UP) + shove + len(_SLIDE)))
    paces[0, : len(_RUN_UP) + shove + len(_BRAKE)] = np.r_[_RUN_UP, np.ones(shove), _BRAKE]
    paces[1, len(_RUN_UP) :] = np.r_[np.ones(shove), _SLIDE]
    actor = meeting + heading * (paces[0].cumsum() - _RUN_UP.sum())
    places = np.stack([actor, target + velocity * paces[1].cumsum()], axis=1)
    return places, range(len(_RUN_UP) - 1, len(_RUN_UP) + shove)


def _draw(rng: np.random.Generator, bearing: float) -> tuple[complex, int, float]:
    """A velocity, a length of shove and a swerve."""
    swerve = rng.choice([-1, 1]) * rng.uniform(0.5, 1.1)
    return rect(rng.uniform(2.5, 4), bearing), int(rng.integers(1, 10)), swerve


def _walk(places: np.ndarray, goal: complex) -> np.ndarray:
    """Thing 1 walks straight to a goal while the others rest."""
    frames = ceil(abs(goal - places[0]) / 3.8) + 4
    path = np.tile(places, (frames, 1))
    path[:, 0] += (goal - places[0]) * np.sin(np.linspace(0, pi / 2, frames)) ** 2
    return path


def _anywhere(rng: np.random.Generator) -> complex:
    return complex(rng.uniform(-1, 1) * _CORNER.real, rng.uniform(-1, 1) * _CORNER.imag)


def _visit(places: np.ndarray, k: int, struck: bool, rng: np.random.Generator) -> Take | None:
    """Thing 1 walks up to the thing at index k, and strikes or passes it. None if it finds no clear way."""
    for attempt in range(600):
        velocity, shove, swerve = _draw(rng, rng.uniform(0, tau))
        pair, together = _encounter(places[k], velocity, shove, None if struck else swerve)
        meeting = np.tile(places, (len(pair), 1))
        meeting[:, [0, k]] = pair
        contact = Contact(1, k + 1) if struck else None
        if confined(pair[-1, 1], _OPEN) != pair[-1, 1] or not Take(meeting, contact).is_clear():
            continue
        approach = _walk(places, pair[0, 0] if attempt < 100 else 1.3 * _anywhere(rng))
        if attempt >= 100:
            approach = np.concatenate([approach, _walk(approach[-1], pair[0, 0])])
        if len(approach) < 20 + attempt / 2 and Take(approach).is_clear():  # Short walks first.
            touching = range(len(approach) + together.start, len(approach) + together.stop)
            return Take(np.concatenate([approach, meeting]), contact, touching)
    return None


def _visits(pushed: Sequence[bool], rng: np.random.Generator) -> Iterator[Take]:
    """Thing 1 visits the others in turn. It passes over one that it cannot reach, and walks elsewhere."""
    places = np.array([0, *(rect(72, tau * k / len(pushed)) for k in range(len(pushed)))])
    for k, struck in cycle(enumerate(pushed, 1)):
        take = _visit(places, k, struck, rng) or Take(_walk(places, _anywhere(rng)))
        if take.is_clear():
            places = take.places[-1]
            yield take


@cache
def _sprite(look: Look) -> Sprite:
    return Sprite.painted(look, RADIUS)


@cache
def _table(seed: int) -> Sprite:
    return looks.table((SIZE[0] + 160, SIZE[1] + 80), 1, seed)


def play(cast: Sequence[Look], takes: Iterable[Take], seed: int, pan: complex = 0j) -> Iterator[Shot]:
    """Films takes one after another. Ladybirds face where they go."""
    stage, sensor = Stage(SIZE, _table(seed)), Sensor(2, seed)
    angles = [0.0] * len(cast)
    for take in takes:
        moves = np.diff(take.places, axis=0, prepend=take.places[:1])
        for time, (places, shift) in enumerate(zip(take.places, take.shifts(pan), strict=True)):
            for k, move in enumerate(moves[time]):
                if cast[k] is looks.ladybird and move:
                    angles[k] += float(np.clip(0.3 * phase(move * rect(1, -angles[k])), -0.12, 0.12))
            poses = [Pose(at + shift, rect(1, angle)) for at, angle in zip(places, angles, strict=True)]
            contacts = [take.contact] if take.contact and time in take.touching else []
            yield sensor(stage.shoot(list(zip(map(_sprite, cast), poses, strict=True)), contacts, Pose(shift)))


def world(kinds: Sequence[Look], pushed: Sequence[bool], seed: int) -> Iterator[Shot]:
    """An endless scene. The ladybird has id 1, and the kinds follow from 2."""
    return play([looks.ladybird, *kinds], _visits(pushed, np.random.default_rng(seed)), seed)


def portrait(kinds: Sequence[Look], seed: int) -> Shot:
    """A still picture of two kinds apart, with ids 1 and 2."""
    return next(play(kinds, [Take(np.array([[-60 + 20j, 60 - 20j]]))], seed))


def _trial(places: np.ndarray, contact: Contact, touching: range) -> Take:
    """Adds a few frames of rest before an encounter, whose last frame is already still, and more after."""
    lead = 3
    padded = np.pad(places, ((lead, SETTLE - 1), (0, 0)), mode="edge")
    return Take(padded, contact, range(touching.start + lead, touching.stop + lead))


def twins(rng: np.random.Generator) -> Take:
    """Thing 1 strikes thing 2, while thing 3 passes thing 4. Things 2 and 4 have the same velocity."""
    while True:
        velocity, shove, swerve = _draw(rng, rng.choice([0, pi]) + rng.uniform(-0.3, 0.3))
        lane = rng.choice([-1, 1]) * 36j
        a, b = (side - 4 * velocity + rng.uniform(-30, 30) for side in (lane, -lane))
        (struck, together), (passed, _) = (_encounter(at, velocity, shove, s) for at, s in ((a, None), (b, swerve)))
        take = _trial(np.hstack([struck, passed]), Contact(1, 2), together)
        if take.is_clear() and take.is_in_view() and take.is_in_view(PAN):
            return take


def strike(rng: np.random.Generator) -> Take:
    """Thing 1 strikes thing 2."""
    while True:
        velocity, shove, _ = _draw(rng, rng.uniform(0, tau))
        places, together = _encounter(0.4 * _anywhere(rng), velocity, shove, None)
        if (take := _trial(places, Contact(1, 2), together)).is_in_view():
            return take
