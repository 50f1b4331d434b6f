"""Eqs. 5, 8 and 10: A, which asks a field to travel with its velocity. docs/theory.md explains each departure."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..ops import blur, energy, length, weighted_mean
from ..ops.conjugation import transport_residual
from .regularity import roughness

_EXPOSURE_RADIUS = 3  # Pixels. A change of light is even over this, and texture is not.
_NOISE = 2  # Times a crop's usual error, up to which an error is free.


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
    backward, forward = (length(r - blur(r, _EXPOSURE_RADIUS), 0.05) for r in residuals)
    error = torch.minimum(backward, forward)
    usual = error.detach().log().mean((1, 2, 3), keepdim=True).exp()
    return F.relu(error - _NOISE * usual)
