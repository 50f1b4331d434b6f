"""The motion that most of the picture shares, which is usually the camera's own."""

import torch
from torch import Tensor

from .precision import full_precision
from .vectors import solve_three
from .warping import centres


def _basis(like: Tensor) -> Tensor:
    """3×HW: 1, x and y."""
    position = centres(like)[0].flatten(1)
    return torch.cat([torch.ones_like(position[:1]), position])


@torch.no_grad()
@full_precision()
def fit_affine(velocity: Tensor, trust: Tensor, tolerances: tuple[float, ...], start: Tensor | None = None) -> Tensor:
    """N×2×3 coefficients, refitted once per tolerance with cells that stray further than it nearly left out."""
    basis, values, trust = _basis(velocity), velocity.flatten(2), trust.flatten(2) + 1e-6
    ridge = torch.eye(3, device=basis.device) * 1e-4
    products = torch.cat([basis.expand(len(values), -1, -1), values], 1)[:, :, None] * basis
    guess = values.median(2, keepdim=True).values if start is None else start @ basis
    for tolerance in tolerances:
        weight = trust / ((values - guess).square_().sum(1, keepdim=True) + tolerance**2).square_()
        sums = (products * weight[:, None]).sum(3)  # So thin a matrix product would use one block of a GPU.
        moments, right = (sums / sums[:, :1, :1]).split([3, 2], 1)
        coefficients = solve_three(moments + ridge, right)
        guess = coefficients @ basis
    return coefficients


@full_precision()
def affine_field(coefficients: Tensor, like: Tensor) -> Tensor:
    """The motion on the grid of `like`, in the units of the velocity that was fitted."""
    return (coefficients @ _basis(like)).unflatten(2, like.shape[-2:])
