"""Differential and transport operators.

Fields are N×C×H×W, with x to the right and y down. A velocity has channels (x, y), in cells of its own grid
per step: the point now at p was at p − v one step ago. Samples beyond the border repeat the border.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, reduce

import torch
import torch.nn.functional as F
from torch import Tensor

_RUN = 20  # Cells. A longer run wastes more products, and a shorter one makes the matrices too small to be fast.


@contextmanager
def full_precision() -> Iterator[None]:
    """Only the networks may run in half precision. It would blur fractions of a pixel and lose small errors."""
    with torch.autocast("cuda", enabled=False), torch.autocast("cpu", enabled=False):
        yield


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


def shrink(field: Tensor, factor: int) -> Tensor:
    """The mean over `factor` × `factor` blocks, for a power of two."""
    halvings = range(factor.bit_length() - 1)
    for _ in halvings:  # Rows first, since whole rows add faster than columns.
        field = field[..., ::2, :] + field[..., 1::2, :]
    for _ in halvings:
        field = field[..., ::2] + field[..., 1::2]
    return field * factor**-2 if halvings else field


def enlarge(field: Tensor, factor: int) -> Tensor:
    """Bilinear interpolation by an even factor. Blending whole rows is several times faster than `interpolate`."""
    shares = torch.linspace(0.5 / factor, 1 - 0.5 / factor, factor, device=field.device)[:, None]
    field = F.pad(field, (1, 1, 1, 1), "replicate")
    for _ in range(2):
        rows = field.mT.contiguous()[..., None, :]
        field = torch.lerp(rows[:, :, :-1], rows[:, :, 1:], shares).flatten(2, 3)[:, :, factor // 2 : -factor // 2]
    return field


def repeat(field: Tensor, factor: int) -> Tensor:
    """Each cell as a block of `factor` × `factor`."""
    rows = torch.stack([field] * factor, -1).flatten(-2)
    return rows[..., None, :].expand(*rows.shape[:-1], factor, -1).flatten(-3, -2)


def interleave(field: Tensor) -> Tensor:
    """Each four channels as the 2 × 2 blocks of one: `pixel_shuffle`, in half its time."""
    rows = torch.stack(field.unflatten(1, (-1, 2, 2)).unbind(3), -1).flatten(-2)
    return rows.transpose(2, 3).flatten(2, 3)


def softmax(odds: Tensor, axis: int) -> Tensor:
    """For log-odds within ±40, in half the time of PyTorch's."""
    weights = (odds.clamp(-40, 40) * math.log2(math.e)).exp2_()
    return weights * weights.sum(axis, keepdim=True).reciprocal()


def resize(field: Tensor, size: tuple[int, int]) -> Tensor:
    """The field on a grid of (height, width) over the same picture."""
    return field if field.shape[-2:] == size else F.interpolate(field, size, mode="bilinear", antialias=True)


def dilate(field: Tensor, reach: int = 1) -> Tensor:
    """The largest of a cell and its four neighbours."""
    return reduce(torch.maximum, neighbours(field, reach), field)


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
