"""The same field on a coarser or a finer grid."""

import torch
import torch.nn.functional as F
from torch import Tensor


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


def resize(field: Tensor, size: tuple[int, int]) -> Tensor:
    """The field on a grid of (height, width) over the same picture."""
    return field if field.shape[-2:] == size else F.interpolate(field, size, mode="bilinear", antialias=True)
