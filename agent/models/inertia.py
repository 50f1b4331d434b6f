"""Eq. 9 with φ = v: where a velocity travels with itself, its past is a second measurement of it.

How far that holds differs between scenes, so the flow starts with almost no such belief and learns it from the stream.
Everything lies on the stride-4 grid, in pixels per usual step.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ..ops import dilate, energy, warp
from ..ops.affine import affine_field, fit_affine

_TREND_RATE = 0.15  # Per step: the acceleration is averaged over about seven, since one step's is mostly noise.
_MOST_LEAN = 0.75  # Of the gap. Some measurement must always get through, or an error would last for ever.


class Trajectory(NamedTuple):
    velocity: Tensor  # As steadied.
    trend: Tensor  # Its change per step.
    gap: Tensor  # What the past expected less what was measured, then the squared size of any motion border there.


class Inertia(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.gain = nn.Parameter(torch.zeros(()))

    def lean(self) -> Tensor:
        """The share of the believed gap that is added to the measured velocity."""
        return _MOST_LEAN * torch.sigmoid(3 * self.gain - 3)

    def forward(self, last: Trajectory, measured: Tensor, interval: Tensor, settled: Tensor) -> Trajectory:
        """`settled` is 0 unless the last frame had a velocity too."""
        past, trend = warp(torch.cat([last.velocity, last.trend], 1), measured * (interval / 4)).split(2, 1)
        gap = (past + trend * interval - measured) * settled
        sparse = gap[..., ::3, ::3]
        gap = gap - affine_field(fit_affine(sparse, torch.ones_like(sparse[:, :1]), (0.5,)), gap)  # Cameras shake.
        gap = torch.cat([gap, energy(dilate(measured) + dilate(-measured))], 1)
        believed = believed_gap(gap)
        return Trajectory(measured + believed * self.lean().detach(), (trend - believed * _TREND_RATE) * settled, gap)


def believed_gap(gap: Tensor) -> Tensor:
    """The part of a gap that is taken for noise. A large one is real, and a border's past may be another thing's."""
    return gap[:, :2] / (1 + 2 * energy(gap[:, :2]) + 0.6 * gap[:, 2:])
