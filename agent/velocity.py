"""The velocity networks: each feature group's own flow, coarse to fine, and last the optical flow."""

from itertools import product
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .camera import affine_field, fit_affine
from .conjugation import about_velocity, certainty, normal_equations, solve_velocity
from .encoder import WIDTHS, Encoding
from .layers import Head, Trunk, compress
from .operators import enlarge, length, mix, neighbours, shrink, warp, windows

HIDDEN = (16, 32, 48, 48)  # At strides 2, 4, 8 and 16.

Pair = tuple[Tensor, Tensor]  # The same channels now and one step ago.


class Match(NamedTuple):
    """What a search saw."""

    start: Tensor  # The velocity that it searched around.
    offsets: Tensor  # 2×K×1×1
    likeness: Tensor  # N×K×H×W cosines, one for each offset.
    velocity: Tensor


class Refined(NamedTuple):
    chosen: Tensor
    velocity: Tensor
    equations: Tensor  # Pooled over each cell's window.
    hidden: Tensor

    def camera(self, stride: int, tolerances: tuple[float, ...], start: Tensor | None = None) -> Tensor:
        return fit_affine(self.velocity.detach() * stride, certainty(self.equations.detach()), tolerances, start)


class Motion(NamedTuple):
    flow: Tensor  # The optical flow, in pixels per step.
    groups: list[Tensor]  # The velocities at strides 4, 8 and 16, each in cells of its own grid.
    chosen: list[Tensor]  # What the refiners at strides 1, 4 and 8 chose, before they solved Eq. 11.
    camera: Tensor  # The affine coefficients of the dominant motion, in pixels per step.
    matches: list[Match]  # At strides 8 and 16.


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

    def _likeness(self, now: Tensor, before: Tensor) -> Tensor:
        return (windows(before / length(before), self.radius) * (now / length(now))[:, :, None]).sum(1)

    @torch.no_grad()
    def pan(self, now: Tensor, before: Tensor) -> Tensor:
        """N×2×1×1: a shift of two cells or more for which the cells clearly vote, and otherwise zero.

        Cell by cell, the network doubts so rare a speed. A repeating pattern at rest votes no less for staying.
        """
        votes = (self._likeness(now, before) * 20).softmax(1).mean((2, 3), keepdim=True)
        near = (votes * (self.offsets.abs().amax(0) < 2)).amax(1, keepdim=True)
        winner = (votes == votes.amax(1, keepdim=True)) & (votes > 1.5 * near)
        return (winner[:, None] * self.offsets).sum(2)

    def forward(self, start: Tensor, now: Tensor, before: Tensor, *context: Tensor) -> tuple[Match, Tensor]:
        """`before` has already been carried along `start`."""
        likeness = self._likeness(now, before)
        hidden = self.trunk((likeness - likeness.mean(1, keepdim=True)) * 3, *context)
        sharpness, prior = self.head(hidden).split([1, likeness.shape[1]], 1)
        choice = torch.addcmul(prior, likeness, torch.sigmoid(sharpness), value=30).softmax(1)
        return Match(start, self.offsets, likeness, start + (choice[:, None] * self.offsets).sum(2)), hidden


class Refiner(nn.Module):
    """Chooses among candidate velocities, which sharpens borders, then sets up Eq. 11 around the choice.

    The candidates are a cell's own velocity, its four neighbours', the camera's and rest. A small network reads
    how well each one matches. It sets the choice, and the weights, window and damping of the least squares.
    With `fold` 2 the network and the least squares run at half the velocity's resolution.
    """

    def __init__(
        self,
        reach: int,
        inputs: tuple[int, ...],
        width: int,
        dilations: tuple[int, ...],
        spreads: tuple[int, ...],
        *,
        camera: bool = True,
        fold: int = 1,
    ) -> None:
        super().__init__()
        self.reach, self.spreads, self.fold = reach, spreads, fold
        count = 6 + camera
        self.trunk = Trunk((count * fold**2 + 2 * (count - 1), *inputs), width, dilations)
        self.outputs = [count * fold**2, 1, 1, 1, *(5 for _ in spreads)]
        self.head = Head(width, sum(self.outputs), gain=0.1)
        with torch.no_grad():  # Rest starts as the least likely choice, or large motion is never learned.
            self.head.bias[(count - 1) * fold**2 : count * fold**2] = -2

    @torch.no_grad()
    def _evidence(self, candidates: list[Tensor], now: Tensor, before: Tensor) -> Tensor:
        """The logarithm of each candidate's mismatch at each pixel of a cell, then how the candidates differ."""
        residuals = [*(warp(before, v).sub_(now) for v in candidates), before - now]
        squares = [residual.square_().sum(1, keepdim=True) for residual in residuals]
        phases = [
            (..., slice(y, None, self.fold), slice(x, None, self.fold)) for y, x in product(range(self.fold), repeat=2)
        ]
        own, *others = (v[phases[0]] for v in candidates)
        evidence = torch.cat([*(square[phase] for square in squares for phase in phases), *others, own], 1)
        mismatch, spread, own = evidence.split([self.outputs[0], 2 * len(others), 2], 1)
        mismatch.add_(2e-3).log_().mul_(0.5).add_(1.5)
        spread.unflatten(1, (-1, 2)).sub_(own[:, None])
        evidence[:, self.outputs[0] :] = compress(evidence[:, self.outputs[0] :])
        return evidence

    def forward(
        self, coarse: Tensor, camera: Tensor | None, chosen_by: Pair, solved_by: Pair, *context: Tensor
    ) -> Refined:
        candidates = [coarse, *neighbours(coarse, self.reach), *([] if camera is None else [camera])]
        evidence = self._evidence(candidates, *chosen_by)
        hidden = self.trunk(evidence, *context)
        prior, sharpness, trust, damping, *kernels = self.head(hidden).split(self.outputs, 1)
        odds = torch.addcmul(prior, evidence[:, : self.outputs[0]], torch.sigmoid(sharpness - 1), value=-6)
        choice = odds.unflatten(1, (len(candidates) + 1, -1)).softmax(1)[:, :-1].flatten(1, 2)
        velocity = mix(candidates, choice if self.fold == 1 else F.pixel_shuffle(choice, self.fold))

        now, before = solved_by
        equations = shrink(normal_equations(now, warp(before, velocity.detach())), self.fold)
        # Dividing by the contrast stops one strong edge from outvoting the texture around it.
        contrast = equations[:, :1] + equations[:, 2:3] + 0.02
        equations = equations * (torch.sigmoid(trust * 2) * contrast.rsqrt())
        # Coarse levels pool whole velocities, which fills flat regions. The last pools corrections alone,
        # which keeps the borders that the choice made.
        own = velocity if camera is None else velocity - camera
        if self.fold == 1:
            equations = about_velocity(equations, -own)
        for spread, kernel in zip(self.spreads, kernels, strict=True):
            equations = mix([equations, *neighbours(equations, spread)], kernel.softmax(1))
        if self.fold == 1:
            equations = about_velocity(equations, own)
        correction = solve_velocity(equations, torch.sigmoid(damping * 2 - 5) + 1e-4).clamp(-3, 3)
        if self.fold > 1:
            correction = F.interpolate(correction, scale_factor=self.fold)
        return Refined(velocity, velocity + correction, equations, hidden)


class Velocities(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        c2, c4, c8, c16 = WIDTHS
        h2, h4, h8, h16 = HIDDEN
        self.search16 = Search(4, (c16,), h16, (1, 2, 1))
        self.search8 = Search(2, (c8, h16, 2), h8, (1, 2))
        self.refine8 = Refiner(2, (h8,), h8, (1, 2), (1, 2, 4), camera=False)
        self.refine4 = Refiner(3, (c4, h8), h4, (1, 2, 1), (1, 2, 4))
        self.refine1 = Refiner(5, (c2, h4), h2, (1, 2), (1, 2, 3), fold=2)

    def forward(self, now: Encoding, before: Encoding, known: Tensor | None = None) -> Motion:
        """A crop is too small to show the camera's motion, so it comes with the `known` coefficients."""
        c2, c4, c8, c16 = now.context
        g4, g8, g16 = zip(now.groups, before.groups, strict=True)
        guess = torch.zeros_like(g16[0][:, :2])
        if known is None:
            guess = guess + self.search16.pan(*g16)
        m16, hidden = self.search16(guess, g16[0], warp(g16[1], guess), c16)
        guess = _finer(m16.velocity, 2)
        m8, hidden = self.search8(guess, g8[0], warp(g8[1], guess), c8, hidden, compress(guess))
        r8 = self.refine8(m8.velocity.detach(), None, g8, g8, hidden)

        camera = r8.camera(8, (1.5, 0.7, 0.4)) if known is None else known
        r4 = self.refine4(_finer(r8.velocity, 2), affine_field(camera / 4, c4), g4, g4, c4, r8.hidden)

        camera = r4.camera(4, (0.4, 0.2), camera) if known is None else known
        pixels = (now.tone, before.tone), (now.detail, before.detail)
        r1 = self.refine1(_finer(r4.velocity, 4), affine_field(camera, now.tone), *pixels, c2, r4.hidden)
        groups, chosen = [r4.velocity, r8.velocity, m16.velocity], [r1.chosen, r4.chosen, r8.chosen]
        return Motion(r1.velocity, groups, chosen, camera, [m8, m16])


def _finer(velocity: Tensor, factor: int) -> Tensor:
    """The next level's starting point. Each level has its own loss, so no gradient passes between them."""
    return enlarge(velocity.detach() * factor, factor)
