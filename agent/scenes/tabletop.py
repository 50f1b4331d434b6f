"""The demo: a ladybird shoves things about a table, while a spinning top keeps out of everything's way."""

from cmath import phase, rect
from collections.abc import Iterator
from enum import Enum, auto
from math import cos, tau

import numpy as np

from . import looks
from .physics import Disc, along, capped, collide, confined, direction
from .stage import Contact, Pose, Shot, Size, Sprite, Stage, pixels_per_unit

_CAST = (  # Look and radius, in the order of the ids.
    (looks.ladybird, 20),
    (looks.lime, 22),
    (looks.lime, 22),
    (looks.biscuit, 20),
    (looks.biscuit, 20),
    (looks.button, 17),
    (looks.button, 17),
    (looks.spinning_top, 18),
)
_CLEARANCE = 7.0  # Nothing comes closer than this to the top.


class _Errand(Enum):
    LINE_UP = auto()
    SHOVE = auto()
    REST = auto()


class _Ladybird:
    """Gets behind a thing and shoves it towards the open table. Every errand times out, so none can jam."""

    _errand: _Errand
    _patience: int  # The frames left for it.

    def __init__(self, body: Disc, toys: list[Disc], corner: complex, rng: np.random.Generator) -> None:
        self._body, self._toys, self._corner, self._rng = body, toys, corner, rng
        self._speed = 0.0
        self._choose()

    def steer(self) -> None:
        body, toy = self._body, self._toy
        behind = toy.at - direction(self._goal - toy.at) * (toy.radius + body.radius + 14)
        behind = confined(behind, self._corner)
        self._patience -= 1
        match self._errand:
            case _Errand.LINE_UP:
                self._walk(self._detour(direction(behind - body.at)), 3.9)
                if abs(behind - body.at) < 14 or self._patience <= 0:
                    self._errand, self._patience = _Errand.SHOVE, int(self._rng.integers(30, 55))
            case _Errand.SHOVE:
                self._walk(toy.at - body.at, self._vigour)
                if abs(toy.at - self._goal) < 30 or self._patience <= 0:
                    self._errand, self._patience = _Errand.REST, int(self._rng.integers(3, 16))
            case _Errand.REST:
                self._walk(rect(1, body.angle), 0)
                if self._patience <= 0:
                    self._choose()

    def _choose(self) -> None:
        """Things far from the middle are chosen more often, so that none stays in a corner."""
        odds = np.array([abs(toy.at) ** 2 + 900 for toy in self._toys])
        self._toy = self._toys[self._rng.choice(len(odds), p=odds / odds.sum())]
        self._goal = -0.4 * self._toy.at + rect(40, self._rng.uniform(0, tau))
        self._vigour = self._rng.uniform(2.4, 4.6)
        self._errand, self._patience = _Errand.LINE_UP, 110

    def _detour(self, wish: complex) -> complex:
        """Bends a heading round the things that lie ahead."""
        heading = wish
        for toy in self._toys:
            towards = direction(toy.at - self._body.at)
            urgency = max(1 - self._body.gap(toy) / 26, 0) * max(along(wish, towards), 0)
            side = 1j if along(wish, 1j * towards) > 0 else -1j
            heading += urgency * (2.5 * side - 1) * towards
        return heading

    def _walk(self, heading: complex, speed: float) -> None:
        body = self._body
        error = phase(heading * rect(1, -body.angle))
        body.spin = min(max(0.3 * error, -0.11), 0.11)
        self._speed += min(max(speed * max(cos(error), 0) ** 2 - self._speed, -0.4), 0.25)
        body.velocity = rect(self._speed, body.angle)


class Tabletop(Iterator[Shot]):
    """`kinds[id]` names each thing in `masks` and `contacts`. Speeds reach about 6 px a frame at 320×240."""

    kinds = ("table", *(look.__name__ for look, _ in _CAST))

    def __init__(self, size: Size = (320, 240), seed: int = 0) -> None:
        self._unit = unit = pixels_per_unit(size)
        self._corner = complex(round(size[0] / unit / 2), round(size[1] / unit / 2))
        self._stage = Stage(size, looks.table(size, unit, seed))
        sprites = {(look, radius): Sprite.painted(look, radius * unit) for look, radius in set(_CAST)}
        self._sprites = [sprites[member] for member in _CAST]

        self._rng = rng = np.random.default_rng(seed)
        places = rng.permutation(len(_CAST)) * tau / len(_CAST)
        self._discs = [
            Disc(radius, rect(rng.uniform(72, 96), place), angle=rng.uniform(0, tau))
            for (_, radius), place in zip(_CAST, places, strict=True)
        ]
        walker, *self._toys, self._top = self._discs
        walker.mass, walker.at, self._top.spin = 5.0, 0j, 0.11
        self._ladybird = _Ladybird(walker, self._toys, self._corner, rng)
        self._drift = 0.0

    def __next__(self) -> Shot:
        contacts = self._advance()
        poses = [Pose(disc.at * self._unit, rect(1, disc.angle)) for disc in self._discs]
        return self._stage.shoot(list(zip(self._sprites, poses, strict=True)), contacts)

    def _advance(self) -> list[Contact]:
        others = self._discs[:-1]
        self._dodge(others)
        self._ladybird.steer()
        for toy in self._toys:
            toy.rub()
        for disc in others:
            disc.move()
        contacts = collide(others)
        for toy in self._toys:
            toy.rebound(self._corner - (6 + 6j))
        for disc in others:  # What the top could not dodge stops short of it.
            if (excess := _CLEARANCE - disc.gap(self._top)) > 0:
                away = direction(disc.at - self._top.at)
                disc.at += excess * away
                disc.velocity -= min(along(disc.velocity, away), 0) * away
        return contacts

    def _dodge(self, others: list[Disc]) -> None:
        """The top wanders, and shies away from where the others are about to be."""
        top = self._top
        self._drift += self._rng.normal(0.02, 0.15)
        wish = rect(1.0, self._drift) + 0.2 * (confined(top.at, self._corner - (40 + 40j)) - top.at)
        for disc in others:
            away = top.at - disc.at - 4 * disc.velocity
            wish += direction(away) * 7 * max(1 - (abs(away) - top.radius - disc.radius) / 36, 0) ** 2
        top.velocity += 0.25 * (capped(wish, 4.0) - top.velocity)
        start = top.at
        top.move()
        if any(top.gap(disc) < _CLEARANCE for disc in others):
            top.at, top.velocity = start, 0j
