"""Carrying a field along a velocity."""

from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor


@cache  # Never evicted: a captured CUDA graph goes on reading these tensors.
def _lattice(height: int, width: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Cell centres in `grid_sample`'s coordinates, and one cell's size in them."""
    with torch.inference_mode(False):
        xs = (torch.arange(width, device=device) * 2 + 1) / width - 1
        ys = (torch.arange(height, device=device) * 2 + 1) / height - 1
        centres = torch.stack(torch.meshgrid(xs, ys, indexing="xy"))[None]
        cell = torch.stack([xs.new_full((1, 1), 2 / width), xs.new_full((1, 1), 2 / height)])[None]
    return centres, cell


def centres(like: Tensor) -> Tensor:
    """1×2×H×W positions of the cells, from −1 to 1 across the frame."""
    return _lattice(like.shape[-2], like.shape[-1], like.device)[0]


def origins(velocity: Tensor) -> Tensor:
    """Where each point was one step ago, from −1 to 1 across the frame."""
    position, cell = _lattice(velocity.shape[-2], velocity.shape[-1], velocity.device)
    return torch.addcmul(position, velocity, cell, value=-1)


def sample(field: Tensor, positions: Tensor, mode: str = "bilinear") -> Tensor:
    if torch.is_grad_enabled():  # The backward kernel writes out of bounds at a position that is not a number.
        positions = positions.nan_to_num()
    return F.grid_sample(field, positions.permute(0, 2, 3, 1), mode, "border", align_corners=False)


def warp(field: Tensor, velocity: Tensor, mode: str = "bilinear") -> Tensor:
    """The field carried one step along the velocity: f(p − v)."""
    return sample(field, origins(velocity), mode)


def warp_each(field: Tensor, velocities: Tensor) -> Tensor:
    """N×C×K×H×W: the field carried along each of N×2×K×H×W velocities."""
    position, cell = _lattice(velocities.shape[-2], velocities.shape[-1], velocities.device)
    positions = torch.addcmul(position[:, :, None], velocities, cell[:, :, None], value=-1)
    return sample(field, positions.flatten(2, 3)).unflatten(2, velocities.shape[2:4])


def splat(field: Tensor, velocity: Tensor) -> Tensor:
    """Each cell's value dropped at p + v, shared among the four cells there. What leaves the frame is lost."""
    n, channels, height, width = field.shape
    position, cell = _lattice(height, width, field.device)
    across, down = (((position + 1) / cell + 0.5 + velocity).nan_to_num().flatten(2)).unbind(1)  # Past a margin of 1.
    x, y = across.clamp(0, width + 1), down.clamp(0, height + 1)
    left, top, row = x.floor(), y.floor(), width + 3
    right, low, corner = x - left, y - top, (top.long() * row + left.long())
    shares = torch.stack([1 - low, low], 1)[:, :, None] * torch.stack([1 - right, right], 1)[:, None]
    targets = torch.cat([corner, corner + 1, corner + row, corner + (row + 1)], 1)[:, None].expand(-1, channels, -1)
    dropped = (field.flatten(2)[:, :, None] * shares.flatten(1, 2)[:, None]).flatten(2)
    canvas = field.new_zeros(n, channels, (height + 3) * row).scatter_add_(2, targets, dropped)
    return canvas.view(n, channels, -1, row)[..., 1:-2, 1:-2]


def in_frame(velocity: Tensor) -> Tensor:
    """1 where the point was inside the frame one step ago, else 0."""
    return (origins(velocity).abs().amax(1, keepdim=True) < 1).to(velocity.dtype)
