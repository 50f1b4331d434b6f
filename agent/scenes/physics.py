"""Discs that slide, strike each other and come to rest, in scene units and frames."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

from .stage import Contact

TOP_SPEED = 5.5
_BOUNCE = 0.75


@dataclass(eq=False)
class Disc:
    radius: float
    at: complex
    angle: float = 0.0
    mass: float = 1.0
    velocity: complex = 0j
    spin: float = 0.0

    def move(self) -> None:
        self.velocity = capped(self.velocity, TOP_SPEED)
        self.at += self.velocity
        self.angle += self.spin

    def rub(self) -> None:
        """Friction, which stops a disc dead in a finite time."""
        self.velocity = capped(self.velocity, max(0.99 * abs(self.velocity) - 0.05, 0))
        self.spin = 0.95 * self.spin if self.velocity else 0.0

    def rebound(self, corner: complex) -> None:
        """Keeps the disc within ±corner."""
        inside = confined(self.at, corner - self.radius * (1 + 1j))
        if inside != self.at:
            inward = direction(inside - self.at)
            self.velocity -= (1 + _BOUNCE) * min(along(self.velocity, inward), 0) * inward
            self.at = inside

    def gap(self, other: "Disc") -> float:
        return abs(other.at - self.at) - self.radius - other.radius


def direction(vector: complex) -> complex:
    return vector / abs(vector) if vector else 1 + 0j


def along(vector: complex, axis: complex) -> float:
    return (vector * axis.conjugate()).real


def capped(vector: complex, length: float) -> complex:
    return vector if abs(vector) <= length else direction(vector) * length


def confined(point: complex, corner: complex) -> complex:
    """The nearest point within ±corner."""
    x, y = corner.real, corner.imag
    return complex(min(max(point.real, -x), x), min(max(point.imag, -y), y))


def collide(discs: Sequence[Disc]) -> list[Contact]:
    """Parts the discs that overlap. Of two, the actor is the one that came faster; ids count from 1."""
    contacts = []
    for (i, a), (j, b) in combinations(enumerate(discs, 1), 2):
        if (overlap := -a.gap(b)) <= 1e-6:
            continue
        normal, share = direction(b.at - a.at), b.mass / (a.mass + b.mass)
        a.at -= normal * overlap * share
        b.at += normal * overlap * (1 - share)
        speed_a, speed_b = along(a.velocity, normal), -along(b.velocity, normal)
        contacts.append(Contact(i, j) if speed_a >= speed_b else Contact(j, i))
        kick = (1 + _BOUNCE) * max(speed_a + speed_b, 0) * normal
        graze = 0.3 * along(a.velocity - b.velocity, 1j * normal)
        a.velocity -= kick * share
        b.velocity += kick * (1 - share)
        a.spin = -graze * share / a.radius
        b.spin = -graze * (1 - share) / b.radius
    return contacts
