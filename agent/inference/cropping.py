"""Cutting each frame's crop for the replay buffer, on the device."""

from typing import NamedTuple

import torch
from torch import Tensor

from ..models.predictor import EVIDENCE
from ..ops import origins, sample, shrink
from ..replay.crops import SIDE
from .state import FrameState

_FOCUS = 0.75  # The power of a place's squared error by which it is drawn. At 1 a single flicker takes every crop.
_ANYWHERE = 0.5  # Times the mean odds, added everywhere, or nothing would hold the flow steady on flat places.


class DeviceCrop(NamedTuple):
    """A crop as it is cut, on the device."""

    pictures: Tensor
    cells: Tensor  # The evidence, then the gaps.


def cut_crop(
    last: FrameState, after: Tensor, misses: Tensor, gap: Tensor, interval: Tensor, draws: Tensor
) -> DeviceCrop:
    """Around a place drawn by how wrong the forecast of the picture `after` was there. `gap` is that frame's."""
    motion, trajectory, (rows, columns) = last.motion, last.temporal.trajectory, misses.shape[-2:]
    odds = shrink(misses[:, :1], 4).flatten() ** _FOCUS + 1e-9
    totals = (odds + _ANYWHERE * odds.mean()).cumsum(0)
    block, nudges = (totals < draws[0] * totals[-1]).sum(), (draws[1:] * 9).long() - (2 + SIDE // 8)
    top = (4 * (block // (columns // 4)) + nudges[0]).clamp(0, rows - SIDE // 4)
    left = (4 * (block % (columns // 4)) + nudges[1]).clamp(0, columns - SIDE // 4)

    def crop(fields: list[Tensor], scale: int) -> Tensor:
        span = torch.arange(scale * SIDE // 4, device=after.device)
        across, down = span.add(left, alpha=scale), span.add(top, alpha=scale)
        strips = torch.cat([field[0].index_select(1, down) for field in fields])
        return strips.gather(2, across.expand(*strips.shape[:2], -1))

    sources = crop([origins(motion.velocity * (interval / -4))], 1)[None]
    cells, lean = crop([last.prediction.evidence, trajectory.gap, trajectory.velocity - motion.velocity], 1).split(
        EVIDENCE + 3
    )
    pictures = crop([motion.before, *motion.pictures, after], 4).unflatten(0, (-1, 3))
    return DeviceCrop(pictures, torch.cat([cells, sample(gap[:, :2], sources)[0] - lean]))
