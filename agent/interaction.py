"""Eqs. 14-16: where one thing has acted on another, as a state that is fed, carried and forgotten.

Everything lies on the appearance grid. Speeds are in quarters of a cell per step, which at the usual working
size are pixels. The parts here leave out the background, on which nothing acts.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from .operators import blur, dilate, length, neighbours, warp
from .tuning import Transport

_REACH = 3  # Cells between the two points that are compared, which clears the blur of a border.
_REACTION = 0.4  # The actor is marked too, this much as strongly.
_FADE_ON, _FADE_OFF = 0.008, 0.12  # Eq. 15's repair γ: per step, on the thing and off it.


class Contacts(NamedTuple):
    """How strongly each cell, or its neighbour in each of four directions, acts on the other."""

    suffered: Tensor  # 4×1×H×W
    dealt: Tensor
    carried: Tensor


def _ramp(value: Tensor, low: float, high: float) -> Tensor:
    return ((value - low) / (high - low)).clamp(0, 1)


def moving(drift: Tensor) -> Tensor:
    return _ramp(length(drift), 0.3, 0.7)


def find_contacts(drift: Tensor, before: Tensor, things: Tensor, agency: Tensor) -> Contacts:
    """The source term's geometry. `drift` and `before` are each point's velocity against the camera, now and
    a step ago; `things` is the presence of each part, and `agency` how often the cell's part moves.

    A strike: the neighbour was closing in, and this point now gains speed away from it. A push: both are of
    different parts and move as one, the neighbour behind. Carrying: they move as one in any other direction.
    Neither passing close by nor turning as a rigid body meets any of these.
    """
    here = torch.cat([drift, before, agency, things], 1)
    v, u, own_agency, _ = here.split([2, 2, 1, things.shape[1]], 1)
    their_v, their_u, their_agency, theirs = torch.cat(neighbours(here, _REACH)).split(
        [2, 2, 1, things.shape[1]], 1
    )

    def away(vectors: Tensor) -> Tensor:
        """The component that points from each neighbour to the cell."""
        left, right, top, bottom = vectors.expand(4, -1, -1, -1)
        return torch.stack([left[:1], -right[:1], top[1:], -bottom[1:]])

    both = things.sum(1, keepdim=True) * theirs.sum(1, keepdim=True)
    closing = away(their_u - u)
    struck = torch.minimum(torch.minimum(closing, away(their_u)), away(v - u))
    strikes = torch.minimum(torch.minimum(closing, -away(u)), -away(their_v - their_u))

    speed = length(v)
    unlike = _ramp(both - (things * theirs).sum(1, keepdim=True), 0.6, 0.9)
    joined = unlike * _ramp(speed, 0.4, 0.8) * (1 - _ramp(length(v - their_v) / speed, 0.25, 0.5))
    heading = away(v) / speed
    led = _ramp(their_agency / (own_agency + 1e-3), 1.0, 1.4)
    leads = _ramp(own_agency / (their_agency + 1e-3), 1.0, 1.4)
    pushed, pushes = _ramp(heading, 0.3, 0.7) * (1 - leads), _ramp(-heading, 0.3, 0.7) * (1 - led)
    carried = joined * (1 - _ramp(heading, 0.0, 0.4)) * led
    suffered = torch.maximum(both * _ramp(struck, 0.35, 0.9), 0.4 * torch.maximum(joined * pushed, carried))
    dealt = torch.maximum(both * _ramp(strikes, 0.35, 0.9), 0.4 * joined * torch.maximum(pushes, leads))
    return Contacts(suffered, dealt, 0.4 * carried)


def interaction_source(contacts: Contacts, things: Tensor) -> Tensor:
    """s_ij as n×n×H×W: a cell of part i on which a neighbour of part j acts."""
    strength = torch.maximum(contacts.suffered, _REACTION * contacts.dealt)
    actors = (strength * torch.cat(neighbours(things, _REACH))).amax(0, keepdim=True)
    return things.transpose(0, 1) * actors


def part_velocities(velocity: Tensor, things: Tensor) -> Tensor:
    """v_i as n×2×H×W: the flow averaged over part i nearby, which extends it a little past the border (Fig. 4)."""
    weight = things.transpose(0, 1) + 1e-3
    sums = blur(torch.cat([weight * velocity, weight], 1).flatten(0, 1)[None], 1).view(
        -1, 3, *velocity.shape[-2:]
    )
    return sums[:, :2] / sums[:, 2:]


def carry_relative(psi: Tensor, velocities: Tensor) -> Tensor:
    """Eq. 15: ψ_ij travels with v_i − v_j."""
    relative = (velocities[:, None] - velocities[None]).flatten(0, 1)
    return warp(psi.flatten(0, 1)[:, None], relative / 4).view_as(psi)


def carry_with_part(psi: Tensor, velocities: Tensor) -> Tensor:
    """Eq. 16: ψ_ij travels with v_i."""
    return warp(psi, velocities / 4)


def feed(carried: Tensor, source: Tensor, presence: Tensor) -> Tensor:
    """D ψ = s (1 − ψ) − γ ψ for one step. ψ also spreads over its thing, since a push moves all of it."""
    spread = torch.maximum(carried, dilate(carried) * _ramp(presence, 0.2, 0.7) * 0.985)
    kept = spread * (1 - _FADE_OFF + (_FADE_OFF - _FADE_ON) * _ramp(presence, 0.1, 0.5))
    return torch.addcmul(kept, source, 1 - kept)


def advance(
    psi: Tensor, history: Tensor, contacts: Contacts, velocity: Tensor, things: Tensor, transport: Transport
) -> tuple[Tensor, Tensor]:
    """The next ψ_ij, and the next history: whether the thing at each cell lately acted, suffered or was carried."""
    carry = carry_with_part if transport == "eq16" else carry_relative
    psi = feed(
        carry(psi, part_velocities(velocity, things)),
        interaction_source(contacts, things),
        things.transpose(0, 1),
    )
    events = torch.cat([contacts.dealt, contacts.suffered, contacts.carried], 1).amax(0, keepdim=True)
    return psi, feed(warp(history, velocity / 4), events, things.sum(1, keepdim=True))
