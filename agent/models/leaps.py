"""Finding what has moved too far for the searches, which doubt a speed that nothing around it shares."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..ops import blur, dot, full_precision, length, neighbours, repeat, shrink, unit, warp

_LEAD = 0.08  # The cosine by which a rival must match better than the velocity that it replaces.
_SUPPORT = 2  # Of its four neighbours must leap alike. A block that was hidden matches somewhere by chance, but alone.
_ALIKE = 1.5  # Cells. Velocities this close are one, to a match on whole cells.
_ONE_IN = 3  # Blocks is looked for. What fills more of the picture than that is a pan.
_NOWHERE = 1e3  # Cells: further than any move.


def _best_matches(now: Tensor, before: Tensor, fit: Tensor) -> Tensor:
    """For the blocks of 2 × 2 cells that `fit` worst, the move from their best match anywhere in `before`.

    Every other block gets a move of its own, which no neighbour shares.
    """
    blocks, (rows, columns), span = F.pixel_unshuffle(now, 2).flatten(2).mT, fit.shape[-2:], before.shape[-1] - 1
    asked = fit.flatten(1).topk(rows * columns // _ONE_IN, largest=False, sorted=False).indices
    places = torch.stack([before[..., :-1, :-1], before[..., :-1, 1:], before[..., 1:, :-1], before[..., 1:, 1:]], 2)
    fits = blocks.gather(1, asked[..., None].expand(-1, -1, blocks.shape[2])) @ places.flatten(1, 2).flatten(2)
    place = fits.max(2).indices
    moves = torch.stack([asked % columns * 2 - place % span, asked // columns * 2 - place // span], 1).float()
    lonely = torch.arange(rows * columns, device=now.device).float().mul(_NOWHERE).expand(len(now), 2, -1)
    return lonely.scatter(2, torch.stack([asked] * 2, 1), moves).unflatten(2, (rows, columns))


@torch.no_grad()
@full_precision()
def leaps(velocity: Tensor, now: Tensor, before: Tensor) -> Tensor:
    """A rival to a group's velocity, wherever several blocks agree on another move. Its cost is the area squared."""
    now, before = unit(now), unit(before)
    moves = _best_matches(now, before, shrink(dot(now, warp(before, velocity)), 2))
    # No block is its own neighbour at the border.
    others = torch.stack(neighbours(F.pad(moves, (1, 1, 1, 1), value=-_NOWHERE), 1))[..., 1:-1, 1:-1]
    support = ((others - moves).abs().amax(2, keepdim=True) < _ALIKE).sum(0)
    moves = repeat(moves, 2)
    found = (repeat(support >= _SUPPORT, 2) & (length(moves - velocity) > _ALIKE)).float()
    sums = torch.cat([moves * found, found], 1)
    totals, counts = torch.lerp(blur(sums, 1), sums, found).split([2, 1], 1)  # A thing's rim gets its middle's move.
    return torch.where(counts > 0, totals / counts.clamp(min=1e-3), velocity)


@torch.no_grad()
def better_of(velocity: Tensor, rival: Tensor, now: Tensor, before: Tensor) -> Tensor:
    """The rival, where it is another motion and clearly matches better."""
    now, before = unit(now), unit(before)
    lead = dot(now, unit(warp(before, rival)) - unit(warp(before, velocity)))
    return torch.where((blur(lead, 1) > _LEAD) & (length(rival - velocity) > _ALIKE), rival, velocity)
