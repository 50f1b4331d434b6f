"""Eqs. 20-22: the three terms of the paper's objective. docs/theory.md gives the reason for each departure."""

import torch
import torch.nn.functional as F
from torch import Tensor

from .conjugation import transport_residual
from .operators import blur, energy, length, weighted_mean

LAMBDA_PHI, LAMBDA_GRADIENT = 1e-3, 1e-3


def _differences(field: Tensor) -> tuple[Tensor, Tensor]:
    return field.diff(dim=3), field.diff(dim=2)


def roughness(field: Tensor) -> Tensor:
    """The mean of |∇f|². Of a velocity, this is Horn and Schunck's term, Eq. 6."""
    across, down = _differences(field)
    return energy(across).mean() + energy(down).mean()


def conjugation(now: Tensor, before: Tensor, velocity: Tensor, measure: Tensor) -> Tensor:
    """A for one group (Eqs. 5 and 10): ½ ∫ |∂t φ + v·∇φ|² dμ."""
    return weighted_mean(energy(transport_residual(now, before, velocity)), measure) / 2


def group_conjugation(now: Tensor, before: Tensor, velocity: Tensor, measure: Tensor) -> Tensor:
    """A per unit of the group's own contrast, so that shrinking or flattening φ gains nothing."""
    return conjugation(now, before, velocity, measure) / (roughness(now) + 1e-3)


def colour_conjugation(now: Tensor, before: Tensor, after: Tensor, flow: Tensor, onward: Tensor) -> Tensor:
    """Eq. 8 for the optical flow: its error at each pixel.

    A point hidden in one neighbouring frame is usually seen in the other, so each pixel takes its smaller error.
    Removing the residual's local mean makes it blind to exposure. Errors within twice the crop's usual one are free:
    they are noise, which interpolation smooths, so charging for them would draw the flow to half pixels.
    """
    residuals = transport_residual(now, before, flow), transport_residual(now, after, -onward)
    backward, forward = (length(r - blur(r, 3), 0.05) for r in residuals)
    error = torch.minimum(backward, forward)
    usual = error.detach().log().mean((1, 2, 3), keepdim=True).exp()
    return F.relu(error - 2 * usual)


def regularity(velocity: Tensor, group: Tensor) -> Tensor:
    """E for one group (Eq. 20). |∇v| is not squared, so that a motion border costs no more sharp than blurred."""
    across, down = _differences(velocity)
    smoothness = length(across, 0.02).mean() + length(down, 0.02).mean()
    return (smoothness + LAMBDA_PHI * energy(group).mean() + LAMBDA_GRADIENT * roughness(group)) / 2


def scale_floor(group: Tensor) -> Tensor:
    """Charges for channels that fade or repeat one another, which A and E reward and R does not prevent."""
    centred = group.transpose(0, 1).flatten(1)
    centred = centred - centred.mean(1, keepdim=True)
    covariance = (centred @ centred.T).float() / centred.shape[1]
    spread = (covariance.diagonal() + 1e-6).sqrt()
    correlation = (covariance / (spread[:, None] * spread[None])).triu(1)
    return F.relu(1 - spread / 0.05).square().mean() + F.relu(correlation.abs() - 0.9).square().sum()


def prediction_error(forecast: Tensor, frame: Tensor, measure: Tensor) -> Tensor:
    """R (Eq. 21) against the frame that really came next. The root keeps quiet crops from being ignored."""
    squared = (energy(forecast - frame) * measure).mean((1, 2, 3))
    return (squared + 1e-5).sqrt().mean()


def total(conjugacy: Tensor, regularisation: Tensor, prediction: Tensor, weights: Tensor) -> Tensor:
    """Eq. 22: S = λ_A A + λ_E E + λ_R R. The paper has λ_A = 1."""
    return (torch.stack([conjugacy, regularisation, prediction]) * weights).sum()
