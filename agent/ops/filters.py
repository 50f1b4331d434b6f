"""Derivatives, and other functions of a cell's neighbourhood."""

from functools import reduce

import torch
import torch.nn.functional as F
from torch import Tensor

from .precision import full_precision

_RUN = 20  # Cells. A longer run wastes more products, and a shorter one makes the matrices too small to be fast.


def gradient(field: Tensor) -> tuple[Tensor, Tensor]:
    """∂x f and ∂y f by central differences."""
    wide = F.pad(field * 0.5, (1, 1, 1, 1), "replicate")
    return wide[..., 1:-1, 2:] - wide[..., 1:-1, :-2], wide[..., 2:, 1:-1] - wide[..., :-2, 1:-1]


def neighbours(field: Tensor, reach: int) -> list[Tensor]:
    """The field as seen `reach` cells to the left, right, top and bottom."""
    height, width = field.shape[-2:]
    wide = F.pad(field, (reach,) * 4, "replicate")
    corners = ((reach, 0), (reach, 2 * reach), (0, reach), (2 * reach, reach))
    return [wide[..., y : y + height, x : x + width] for y, x in corners]


def square(field: Tensor) -> list[Tensor]:
    """The field as seen from the nine cells of a 3 × 3 square, row by row."""
    (height, width), wide = field.shape[-2:], F.pad(field, (1, 1, 1, 1), "replicate")
    return [wide[..., y : y + height, x : x + width] for y in range(3) for x in range(3)]


def mix(fields: list[Tensor], shares: Tensor) -> Tensor:
    """The sum of K fields, each weighted by its channel of the N×K×H×W `shares`."""
    first, *others = shares.split(1, 1)
    total = fields[0] * first
    for field, share in zip(fields[1:], others, strict=True):
        total.addcmul_(field, share)
    return total


@full_precision()
def correlate(now: Tensor, before: Tensor, radius: int) -> Tensor:
    """N×K×H×W: each cell's dot product with the K cells of the square around it, which are zero beyond the border.

    One matrix product compares a short run of cells with every cell near the run. Its diagonals are the answer.
    """
    (n, _, height, width), side = now.shape, 2 * radius + 1
    runs = -(-width // _RUN)
    run = -(-width // runs)
    spare, span = runs * run - width, run + 2 * radius
    near = F.pad(before, (radius, radius + spare, radius, radius)).unfold(2, side, 1).unfold(3, span, run)
    cells = F.pad(now, (0, spare)).unflatten(3, (runs, run))
    products = cells.permute(0, 2, 3, 4, 1) @ near.permute(0, 2, 3, 1, 4, 5).flatten(4)
    block = run * side * span
    strides = height * runs * block, span, 1, runs * block, block, side * span + 1
    diagonals = products.as_strided((n, side, side, height, runs, run), strides)
    return diagonals.reshape(n, side * side, height, -1)[..., :width]


def blur(field: Tensor, radius: int) -> Tensor:
    """The mean over a square, with zeros beyond the border."""
    side, field = 2 * radius + 1, F.pad(field, (radius,) * 4)
    for axis in (2, 3):
        field = field.unfold(axis, side, 1).movedim(-1, 0).sum(0)
    return field * side**-2


def dilate(field: Tensor, reach: int = 1) -> Tensor:
    """The largest of a cell and its four neighbours."""
    return reduce(torch.maximum, neighbours(field, reach), field)
