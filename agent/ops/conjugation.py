"""Eqs. 3-11: a field and the velocity that it travels with."""

import torch
from torch import Tensor

from .filters import gradient
from .resampling import shrink
from .vectors import dot
from .warping import warp


def material_derivative(now: Tensor, before: Tensor, velocity: Tensor) -> Tensor:
    """Eqs. 3, 8, 9 and 11 as printed: ∂t φ + v·∇φ. It holds only for motion under about a cell."""
    dx, dy = gradient((now + before) / 2)
    return now - before + velocity[:, :1] * dx + velocity[:, 1:] * dy


def transport_residual(now: Tensor, before: Tensor, velocity: Tensor) -> Tensor:
    """The same derivative integrated over one step, φ(p, t) − φ(p − v, t − 1), which holds for any motion."""
    return now - warp(before, velocity)


def normal_equations(now: Tensor, before: Tensor, fold: int = 1) -> Tensor:
    """Eq. 11's m equations in two unknowns, as five channels: ∇φᵀ∇φ (xx, xy, yy) and −∇φᵀ∂tφ (x, y).

    They are averaged over blocks of `fold` × `fold` cells.
    """
    dx, dy = gradient(torch.lerp(now, before, 0.5))
    change = before - now
    products = ((dx, dx), (dx, dy), (dy, dy), (dx, change), (dy, change))
    return torch.cat([shrink(dot(a, b), fold) for a, b in products], 1)


def solve_velocity(equations: Tensor, damping: Tensor | float) -> Tensor:
    """Eq. 11 solved for v by damped least squares. Where ∇φ has rank 1, this gives the normal flow."""
    xx, xy, yy, xt, yt = equations.split(1, 1)
    damping = damping + 1e-3 * (xx + yy)  # Keeps the determinant clear of rounding error at any contrast.
    xx, yy = xx + damping, yy + damping
    return torch.cat([yy * xt - xy * yt, xx * yt - xy * xt], 1) / (xx * yy - xy * xy)


def about_velocity(equations: Tensor, shift: Tensor) -> Tensor:
    """The same equations with v − shift as their unknown."""
    matrix, right = equations.split([3, 2], 1)
    across, down = shift.split(1, 1)
    return torch.cat([matrix, right - matrix[:, :2] * across - matrix[:, 1:] * down], 1)


def certainty(equations: Tensor) -> Tensor:
    """How well both components of v are fixed. It is zero in flat regions and where ∇φ has rank 1."""
    xx, xy, yy = equations[:, :3].split(1, 1)
    return ((xx * yy - xy * xy) / (xx + yy + 1e-6)).clamp(min=0).sqrt()
