"""Eqs. 17, 18, 24 and 25: the losses of `affordance` and `roles`.

`history` has three channels: whether the thing at a cell has lately acted, been acted on, or been carried.
"""

import torch
from torch import Tensor

from ..models.appearance import Meaning
from ..ops import weighted_mean
from .conjugation import conjugation

CHARGE = 0.5  # A thing that has been interacting for this share of the time reaches ψ = 1.


def implication(premise: Tensor, conclusion: Tensor) -> Tensor:
    """The violation of premise ⇒ conclusion under the product t-norm, plus a charge for the conclusion's square.

    Without the charge, conclusion ≡ 1 is a minimum. With it the minimum is the mean premise over CHARGE.
    """
    return ((1 - conclusion) * premise.detach() + CHARGE / 2 * conclusion * conclusion).sum(1, keepdim=True)


def affordance_implication(affordance: Tensor, parts: Tensor, history: Tensor, measure: Tensor) -> Tensor:
    """Eq. 24: φ_i ⇒ ψ_i, as far as the thing has taken part in interactions."""
    return weighted_mean(implication(parts * history.amax(1, keepdim=True), affordance), measure)


def role_implication(roles: Tensor, parts: Tensor, history: Tensor, measure: Tensor) -> Tensor:
    """Eq. 25: a thing's share in interactions ⇒ the role that it had in them; having none ⇒ being left alone."""
    alone = CHARGE * (1 - history.amax(1, keepdim=True) / CHARGE).clamp(min=0)
    return weighted_mean(implication((1 - parts[:, :1]) * torch.cat([history, alone], 1), roles), measure)


def affordance_conjugation(pair: Meaning, velocity: Tensor, measure: Tensor) -> Tensor:
    """Eqs. 17 and 18: ψ_i is conjugate with v_i, and χ with the presence-weighted mean velocity.

    Where a part is present, both of those velocities are the flow. `pair` holds this frame, then the last.
    """
    now, before = torch.cat([pair.affordance, pair.roles], 1).split(1)
    return conjugation(now, before.detach(), velocity, measure)
