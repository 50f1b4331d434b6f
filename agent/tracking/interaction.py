"""Eqs. 14-16: where one thing has acted on another, as a state that is fed, carried and forgotten.

ψ_ij is zero nearly everywhere, so it is kept as a few marks. Each has one value over one whole thing, which makes the
transport a shift and leaves the mark sharp.
"""

import math
from typing import NamedTuple

import numpy as np

from ..tuning import Transport
from .bodies import Body

REACTION = 0.4  # The actor is marked too, this much as strongly.
_FADE = 0.7  # Eq. 15's repair γ, per second.
_FAINT = 0.02  # A weaker mark is dropped.


class Imprint(NamedTuple):
    """One mark in one frame: ψ_ij has this `value` on `where`, if `thing` is of part i and `other` of part j."""

    value: float
    where: np.ndarray
    thing: np.ndarray
    other: np.ndarray


def carrying_velocity(own: complex, other: complex, transport: Transport) -> complex:
    """Eq. 15: ψ_ij travels with v_i − v_j. Eq. 16: it travels with v_i."""
    return own if transport == "eq16" else own - other


def fed(psi: float, source: float, seconds: float) -> float:
    """One step of D ψ = −γ ψ, after which ψ is raised to its source."""
    return max(psi * math.exp(-_FADE * seconds), source)


class Mark:
    """ψ_ij on a thing i, of what another thing j did with it."""

    def __init__(self) -> None:
        self.psi = 0.0
        self._slip = 0j  # How far the mark has come off its thing.

    @property
    def faded(self) -> bool:
        return self.psi < _FAINT

    def advance(self, thing: Body, other: Body, source: float, seconds: float, transport: Transport) -> None:
        velocity = carrying_velocity(thing.velocity, 0j if other.lost else other.velocity, transport)
        self._slip = 0j if source else self._slip + velocity - thing.velocity
        self.psi = 0.0 if thing.lost else fed(self.psi, source, seconds)

    def imprint(self, thing: Body, other: Body) -> Imprint:
        own = thing.mask()
        return Imprint(self.psi, thing.mask(thing.offset + self._slip) if self._slip else own, own, other.mask())
