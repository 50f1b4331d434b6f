"""Algebra on each cell's channels."""

import math

import torch
from torch import Tensor


def softmax(odds: Tensor, axis: int) -> Tensor:
    """For log-odds within ±40, in half the time of PyTorch's."""
    weights = (odds.clamp(-40, 40) * math.log2(math.e)).exp2_()
    return weights * weights.sum(axis, keepdim=True).reciprocal()


def dot(field: Tensor, other: Tensor) -> Tensor:
    """The sum of products over channels."""
    products = field * other
    return products if products.shape[1] == 1 else products.sum(1, keepdim=True)


def energy(field: Tensor) -> Tensor:
    return dot(field, field)


def weighted_mean(field: Tensor, weight: Tensor) -> Tensor:
    """The integral over the paper's measure dμ, per unit of measure."""
    return (field * weight).mean() / (weight.mean() + 1e-3)


def length(vectors: Tensor, floor: float = 1e-3) -> Tensor:
    """The Euclidean norm over channels, rounded off near zero so that it has a gradient there."""
    return (energy(vectors) + floor**2).sqrt()


def unit(vectors: Tensor, floor: float = 1e-3) -> Tensor:
    """Each vector over its `length`."""
    return vectors * (energy(vectors) + floor**2).rsqrt()


def solve_three(matrix: Tensor, rows: Tensor) -> Tensor:
    """N×K×3 `rows` over symmetric N×3×3 matrices. A library solver would wait for the device to report errors."""
    cofactors = torch.linalg.cross(matrix.roll(-1, 1), matrix.roll(-2, 1))
    return rows @ cofactors / (cofactors[:, :1] * matrix[:, :1]).sum(2, keepdim=True)
