"""Eqs. 14-16: where one thing has acted on another, as a state that is fed, carried and forgotten.

Everything lies on the appearance grid. Speeds are in quarters of a cell per step, which at the usual working
size are pixels. The parts here leave out the background, on which nothing acts.
"""

from functools import reduce
from typing import NamedTuple

import torch
from torch import Tensor

from ..ops import blur, dilate, length, neighbours, warp
from ..tuning import Transport

_REACH = 3  # Cells between the two points that are compared, which clears the blur of a border.
_LIVELIER = (1.8, 2.6)  # A part that moves this many times as often as another leads it, wherever they touch.
_IDLE = 0.25  # Less agency counts as this much, so that one seldom-moved thing never leads another.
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


def find_contacts(drift: Tensor, before: Tensor, things: Tensor, agency: Tensor, astir: Tensor) -> Contacts:
    """The source term's geometry. `drift` and `before` are each point's velocity against the camera, now and
    a step ago; `things` is the presence of each part, and `agency` how often the cell's part moves. Two things
    touch if every cell between them is a thing or is `astir`: the seam between two parts belongs to neither.

    A strike: the neighbour was closing in, and this point now gains speed away from it. A push: both are of
    different parts and move as one, the neighbour behind. Carrying: they move as one in any other direction.
    Neither passing close by nor turning as a rigid body meets any of these.
    """
    here = torch.cat([drift, before, agency, things], 1)
    v, u, own_agency, _ = here.split([2, 2, 1, things.shape[1]], 1)
    their_v, their_u, their_agency, theirs = torch.cat(neighbours(here, _REACH)).split([2, 2, 1, things.shape[1]], 1)

    def away(vectors: Tensor) -> Tensor:
        """The component that points from each neighbour to the cell."""
        left, right, top, bottom = vectors.expand(4, -1, -1, -1)
        return torch.stack([left[:1], -right[:1], top[1:], -bottom[1:]])

    present = things.sum(1, keepdim=True)
    between = (torch.cat(neighbours(torch.maximum(present, astir), reach)) for reach in range(1, _REACH))
    ends = torch.minimum(present, theirs.sum(1, keepdim=True))
    both = _ramp(reduce(torch.minimum, between, ends), 0.5, 0.8)
    alike = _ramp((things * theirs).sum(1, keepdim=True), 0.05, 0.3)
    closing = away(their_u - u)
    struck = torch.minimum(torch.minimum(closing, away(their_u)), away(v - u))
    strikes = torch.minimum(torch.minimum(closing, -away(u)), -away(their_v - their_u))

    speed = length(v)
    unlike = both * (1 - alike)
    joined = unlike * _ramp(speed, 0.4, 0.8) * (1 - _ramp(length(v - their_v) / speed, 0.25, 0.5))
    heading = away(v) / speed
    led = _ramp(their_agency / own_agency.clamp(min=_IDLE), *_LIVELIER)
    leads = _ramp(own_agency / their_agency.clamp(min=_IDLE), *_LIVELIER)
    pushed, pushes = _ramp(heading, 0.3, 0.7) * (1 - leads), _ramp(-heading, 0.3, 0.7) * (1 - led)
    carried = joined * (1 - _ramp(heading, 0.0, 0.4)) * led
    # Within one part a strike must be harder, since it may be only an error in the flow of a single thing.
    suffered = torch.maximum(both * _ramp(struck - alike, 0.5, 1.2), torch.maximum(joined * pushed, carried))
    dealt = torch.maximum(both * _ramp(strikes - alike, 0.5, 1.2), joined * torch.maximum(pushes, leads))
    return Contacts(suffered, dealt, carried)


def interaction_source(contacts: Contacts, things: Tensor) -> Tensor:
    """s_ij as n×n×H×W: a cell of part i on which a neighbour of part j acts."""
    strength = torch.maximum(contacts.suffered, _REACTION * contacts.dealt)
    actors = (strength * torch.cat(neighbours(things, _REACH))).amax(0, keepdim=True)
    return things.transpose(0, 1) * actors


def part_velocities(velocity: Tensor, things: Tensor) -> Tensor:
    """v_i as n×2×H×W: the flow inside part i, extended a little past its border (Fig. 4).

    Cells on a border are left out, since their flow is a mixture of two motions.
    """
    weight = (1 - dilate(1 - things)).square().transpose(0, 1) + 1e-4
    sums = blur(torch.cat([weight * velocity, weight], 1).flatten(0, 1)[None], 2).view(-1, 3, *velocity.shape[-2:])
    return sums[:, :2] / sums[:, 2:]


def carry_relative(psi: Tensor, velocities: Tensor) -> Tensor:
    """Eq. 15: ψ_ij travels with v_i − v_j."""
    relative = (velocities[:, None] - velocities[None]).flatten(0, 1)
    return warp(psi.flatten(0, 1)[:, None], relative / 4).view_as(psi)


def carry_with_part(psi: Tensor, velocities: Tensor) -> Tensor:
    """Eq. 16: ψ_ij travels with v_i."""
    return warp(psi, velocities / 4)


def feed(carried: Tensor, source: Tensor, presence: Tensor) -> Tensor:
    """One step of D ψ = −γ ψ, after which ψ is raised to its source. It also spreads over its thing."""
    spread = torch.maximum(carried, dilate(carried) * _ramp(presence, 0.2, 0.7) * 0.985)
    kept = spread * (1 - _FADE_OFF + (_FADE_OFF - _FADE_ON) * _ramp(presence, 0.1, 0.5))
    return torch.maximum(kept, source)


def advance(psi: Tensor, source: Tensor, velocities: Tensor, things: Tensor, transport: Transport) -> Tensor:
    """The next ψ_ij."""
    carry = carry_with_part if transport == "eq16" else carry_relative
    return feed(carry(psi, velocities), source, things.transpose(0, 1))


def record(history: Tensor, contacts: Contacts, velocities: Tensor, things: Tensor) -> Tensor:
    """The next n×3×H×W history: whether each part's thing at a cell lately acted, was acted on or was carried."""
    events, presence = torch.cat([contacts.dealt, contacts.suffered, contacts.carried], 1), things.transpose(0, 1)
    return feed(carry_with_part(history, velocities), events.amax(0, keepdim=True) * presence, presence)
