"""Eqs. 17, 18, 24 and 25: the losses of `affordance` and `roles`.

`history` has three channels: whether the thing at a cell acts, is acted on, or is carried. The `measure` is not
normalised, since a view with no contact has to count for less than one with.
"""

import torch
from torch import Tensor

from ..models.appearance import Meaning, shares
from .conjugation import conjugation

CHARGE = 0.1  # A look reaches ψ = 1 if this share of the things that had it were acted on, when anything was.


def implication(premise: Tensor, conclusion: Tensor) -> Tensor:
    """The violation of premise ⇒ conclusion under the product t-norm, plus a charge for the conclusion's square.

    Without the charge, conclusion ≡ 1 is a minimum. With it the minimum is the mean premise over CHARGE.
    """
    return ((1 - conclusion) * premise.detach() + CHARGE / 2 * conclusion * conclusion).sum(1, keepdim=True)


def affordance_implication(affordance: Tensor, kinds: Tensor, history: Tensor, measure: Tensor) -> Tensor:
    """Eq. 24: φ_i ⇒ ψ_i, as far as the thing has been acted on. The background, part 0, affords nothing."""
    return (implication(shares(kinds) * history[:, 1:2], affordance[:, 1:]) * measure).mean()


def role_implication(roles: Tensor, history: Tensor, measure: Tensor) -> Tensor:
    """Eq. 25: a thing's share in an interaction ⇒ the role that it had in it."""
    return (implication(history, roles[:, :3]) * measure).mean()


def solitude_implication(roles: Tensor, movers: Tensor, measure: Tensor) -> Tensor:
    """Eq. 25 for the last role: a thing that is followed and has no other role ⇒ it is left alone."""
    return (implication(movers.amax(1, keepdim=True), roles[:, 3:]) * measure).mean()


def affordance_conjugation(pair: Meaning, velocity: Tensor, measure: Tensor) -> Tensor:
    """Eqs. 17 and 18: ψ_i is conjugate with v_i, and χ with the presence-weighted mean velocity.

    Where a part is present, both of those velocities are the flow. `pair` holds this frame, then the last.
    """
    now, before = torch.cat([pair.affordance, pair.roles], 1).split(1)
    return conjugation(now, before.detach(), velocity, measure)
