"""The velocity networks: each feature group's own flow, coarse to fine, and last the optical flow."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .conjugation import normal_equations, solve_velocity
from .encoder import WIDTHS, Encoding
from .layers import Head, Trunk, compress
from .operators import enlarge, length, mix, neighbours, shrink, warp, windows

CANDIDATES = 6  # A cell's own velocity, its four neighbours', and rest.
HIDDEN = (16, 32, 48, 48)  # At strides 2, 4, 8 and 16.


class Motion(NamedTuple):
    flow: Tensor  # The optical flow, in pixels per step.
    groups: list[Tensor]  # The velocities at strides 4, 8 and 16, each in cells of its own grid.
    searched: Tensor  # The velocity at stride 8 before its refinement.
    hidden: list[Tensor]  # What the networks at strides 2 and 4 made of the evidence.


class Search(nn.Module):
    """Finds motion of several cells, which Eq. 11 cannot see, by comparing a group over a window."""

    offsets: Tensor

    def __init__(self, radius: int, inputs: tuple[int, ...], width: int, dilations: tuple[int, ...]) -> None:
        super().__init__()
        self.radius = radius
        steps = torch.arange(radius, -radius - 1, -1.0)
        offsets = torch.stack(torch.meshgrid(steps, steps, indexing="xy")).view(2, -1, 1, 1)
        self.register_buffer("offsets", offsets, persistent=False)
        count = offsets.shape[1]
        self.trunk = Trunk((count, *inputs), width, dilations)
        self.head = Head(width, count + 1, gain=0.1)

    def forward(self, now: Tensor, before: Tensor, *context: Tensor) -> tuple[Tensor, Tensor]:
        now, before = now / length(now), before / length(before)
        likeness = (windows(before, self.radius) * now[:, :, None]).sum(1)
        hidden = self.trunk((likeness - likeness.mean(1, keepdim=True)) * 3, *context)
        sharpness, prior = self.head(hidden).split([1, likeness.shape[1]], 1)
        choice = torch.addcmul(prior, likeness, torch.sigmoid(sharpness), value=30).softmax(1)
        return (choice[:, None] * self.offsets).sum(2), hidden


class Refiner(nn.Module):
    """Chooses among nearby velocities, which sharpens borders, then solves Eq. 11 for what is left.

    A small network reads how well each candidate matches. It sets the choice, and the weights, window and
    damping of the least squares. With `fold` 2 it runs at half the velocity's resolution.
    """

    def __init__(
        self,
        reach: int,
        inputs: tuple[int, ...],
        width: int,
        dilations: tuple[int, ...],
        spreads: tuple[int, ...],
        fold: int = 1,
    ) -> None:
        super().__init__()
        self.reach, self.spreads, self.fold = reach, spreads, fold
        choices = CANDIDATES * fold**2
        self.trunk = Trunk((choices + 2 * (CANDIDATES - 1), *inputs), width, dilations)
        self.outputs = [choices, 1, 1, 1, *(5 for _ in spreads)]
        self.head = Head(width, sum(self.outputs), gain=0.1)

    @torch.no_grad()
    def _evidence(self, candidates: list[Tensor], now: Tensor, before: Tensor) -> tuple[Tensor, Tensor]:
        """The logarithm of each candidate's mismatch, and the network's input: that and how they differ."""
        residuals = [*(warp(before, v).sub_(now) for v in candidates[:-1]), before - now]
        mismatch = torch.cat([r.mul_(r).sum(1, keepdim=True) for r in residuals], 1)
        mismatch = mismatch.add_(2e-3).log_().mul_(0.5).add_(1.5)
        own, *others = (v[..., :: self.fold, :: self.fold] for v in candidates)
        own = own.contiguous()
        spread = compress(torch.cat([v - own for v in others], 1))
        return mismatch, torch.cat([F.pixel_unshuffle(mismatch, self.fold), spread], 1)

    def forward(
        self, coarse: Tensor, chosen_by: tuple[Tensor, Tensor], solved_by: tuple[Tensor, Tensor], *context: Tensor
    ) -> tuple[Tensor, Tensor]:
        """`chosen_by` and `solved_by` are (now, before) pairs of the channels that each of the two steps uses."""
        candidates = [coarse, *neighbours(coarse, self.reach), torch.zeros_like(coarse)]
        mismatch, evidence = self._evidence(candidates, *chosen_by)
        hidden = self.trunk(evidence, *context)
        prior, sharpness, trust, damping, *kernels = self.head(hidden).split(self.outputs, 1)
        sharpness = F.interpolate(torch.sigmoid(sharpness - 1), scale_factor=self.fold)
        choice = torch.addcmul(F.pixel_shuffle(prior, self.fold), mismatch, sharpness, value=-6).softmax(1)
        velocity = mix(candidates[:-1], choice[:, :-1])

        now, before = solved_by
        equations = shrink(normal_equations(now, warp(before, velocity.detach())), self.fold)
        # Dividing by the contrast stops one strong edge from outvoting the texture around it.
        contrast = equations[:, :1] + equations[:, 2:3] + 0.02
        equations = equations * (torch.sigmoid(trust * 2) * contrast.rsqrt())
        for spread, kernel in zip(self.spreads, kernels, strict=True):
            equations = mix([equations, *neighbours(equations, spread)], kernel.softmax(1))
        correction = solve_velocity(equations, torch.sigmoid(damping * 2 - 4) + 1e-4).clamp(-2, 2)
        return velocity + F.interpolate(correction, scale_factor=self.fold), hidden


class Velocities(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        c2, c4, c8, c16 = WIDTHS
        h2, h4, h8, h16 = HIDDEN
        self.search16 = Search(4, (c16,), h16, (1, 2, 1))
        self.search8 = Search(2, (c8, h16, 2), h8, (1, 2))
        self.refine8 = Refiner(2, (h8,), h8, (1, 2), (1, 2))
        self.refine4 = Refiner(3, (c4, h8), h4, (1, 2, 1), (1, 2))
        self.refine1 = Refiner(5, (c2, h4), h2, (1, 2), (1, 2, 3), fold=2)

    def forward(self, now: Encoding, before: Encoding) -> Motion:
        c2, c4, c8, c16 = now.context
        g4, g8, g16 = zip(now.groups, before.groups, strict=True)
        v16, hidden = self.search16(*g16, c16)
        guess = _finer(v16)
        step, hidden = self.search8(g8[0], warp(g8[1], guess), c8, hidden, compress(guess))
        searched = guess + step
        v8, hidden = self.refine8(searched.detach(), g8, g8, hidden)
        v4, h4 = self.refine4(_finer(v8), g4, g4, c4, hidden)
        pixels = (now.tone, before.tone), (now.detail, before.detail)
        flow, h2 = self.refine1(_finer(v4, 4), *pixels, c2, h4)
        return Motion(flow, [v4, v8, v16], searched, [h2, h4])


def _finer(velocity: Tensor, factor: int = 2) -> Tensor:
    """The next level's starting point. Each level has its own loss, so no gradient passes between them."""
    return enlarge(velocity.detach() * factor, factor)
