"""The velocity networks: each feature group's own flow, coarse to fine, and last the optical flow."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..ops import (
    correlate,
    enlarge,
    interleave,
    length,
    mix,
    neighbours,
    repeat,
    shrink,
    softmax,
    unit,
    warp,
    warp_each,
)
from ..ops.affine import affine_field, fit_affine
from ..ops.conjugation import about_velocity, certainty, normal_equations, solve_velocity
from .encoder import WIDTHS, Encoding
from .layers import Head, Trunk, compress
from .leaps import better_of, leaps

HIDDEN = (16, 24, 32, 48)  # At strides 2, 4, 8 and 16.
_EASY = 1.5  # Cells. A search finds a shorter move by itself, and more exactly than an overview can.

Pair = tuple[Tensor, Tensor]  # The same channels now and one step ago.


class Match(NamedTuple):
    """What a search saw."""

    start: Tensor  # The velocity that it searched around.
    offsets: Tensor  # 2×K×1×1
    correlation: Tensor  # N×K×H×W cosines, one for each offset.
    velocity: Tensor


class Refined(NamedTuple):
    chosen: Tensor
    velocity: Tensor
    equations: Tensor  # Pooled over each cell's window.
    hidden: Tensor

    def camera(self, stride: int, tolerances: tuple[float, ...], start: Tensor | None = None) -> Tensor:
        return fit_affine(self.velocity.detach() * stride, certainty(self.equations.detach()), tolerances, start)


class Searched(NamedTuple):
    """Each level is named by its stride, and its velocities are in cells of its own grid."""

    m16: Match
    m8: Match
    hidden: Tensor


class Fine(NamedTuple):
    r2: Refined
    flow: Tensor  # In pixels per step.


class Motion(NamedTuple):
    searched: Searched
    r8: Refined
    r4: Refined
    fine: Fine
    camera: Tensor  # The affine coefficients of the dominant motion, in pixels per step.

    @property
    def groups(self) -> list[Tensor]:
        """Each feature group's velocity, fine to coarse."""
        return [self.r4.velocity, self.r8.velocity, self.searched.m16.velocity]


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

    def _correlation(self, now: Tensor, before: Tensor) -> Tensor:
        return correlate(unit(now), unit(before), self.radius)

    @torch.no_grad()
    def pan(self, now: Tensor, before: Tensor) -> Tensor:
        """N×2×1×1: a shift of two cells or more for which the cells clearly vote, and otherwise zero.

        Cell by cell, the network doubts so rare a speed. A repeating pattern at rest votes no less for staying.
        """
        votes = (self._correlation(now, before) * 20).softmax(1).mean((2, 3), keepdim=True)
        near = (votes * (self.offsets.abs().amax(0) < 2)).amax(1, keepdim=True)
        winner = (votes == votes.amax(1, keepdim=True)) & (votes > 1.5 * near)
        return (winner[:, None] * self.offsets).sum(2)

    def forward(self, start: Tensor, now: Tensor, before: Tensor, *context: Tensor) -> tuple[Match, Tensor]:
        """`before` has already been carried along `start`."""
        correlation = self._correlation(now, before)
        hidden = self.trunk((correlation - correlation.mean(1, keepdim=True)) * 3, *context)
        sharpness, prior = self.head(hidden).split([1, correlation.shape[1]], 1)
        choice = torch.addcmul(prior, correlation, torch.sigmoid(sharpness), value=30).softmax(1)
        return Match(start, self.offsets, correlation, start + (choice[:, None] * self.offsets).sum(2)), hidden


class Refiner(nn.Module):
    """Chooses among candidate velocities, which sharpens borders, then sets up Eq. 11 around the choice.

    The candidates are a cell's own velocity, its four neighbours', and the camera's or rest or both. A small network
    reads how well each one matches. It sets the choice, and the weights, window and damping of the least squares.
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
        rest: bool = True,
    ) -> None:
        super().__init__()
        self.reach, self.spreads, self.rest, self.count = reach, spreads, rest, 5 + camera + rest
        self.trunk = Trunk((3 * self.count - 2, *inputs), width, dilations)
        self.head = Head(width, self.count + 3 + 5 * len(spreads), gain=0.1)
        with torch.no_grad():  # Rest starts as the least likely choice, or large motion is never learned.
            self.head.bias[self.count - 1] = -2 * rest
            self.head.bias[self.count + 2] = -5  # The damping.

    @staticmethod
    @torch.no_grad()
    def _evidence(candidates: Tensor, now: Tensor, before: Tensor) -> Tensor:
        """The logarithm of each candidate's mismatch, then how the others differ from the cell's own."""
        mismatch = warp_each(before, candidates).sub_(now[:, :, None]).square_().sum(1)
        spread = (candidates[:, :, 1:] - candidates[:, :, :1]).flatten(1, 2)
        spread.div_(spread.abs().mul_(0.6).add_(0.45))
        return torch.cat([mismatch.add_(2e-3).log_().mul_(0.5).add_(1.5), spread], 1)

    def forward(
        self, coarse: Tensor, camera: Tensor | None, chosen_by: Pair, solved_by: Pair, *context: Tensor
    ) -> Refined:
        """`solved_by` may be finer than the velocity, and its equations are then summed over each cell."""
        shared = ([] if camera is None else [camera]) + ([torch.zeros_like(coarse)] if self.rest else [])
        candidates = torch.stack([coarse, *neighbours(coarse, self.reach), *shared], 2)
        evidence = self._evidence(candidates, *chosen_by)
        hidden = self.trunk(evidence, *context)
        prior, dials, kernels = self.head(hidden).split([self.count, 3, 5 * len(self.spreads)], 1)
        sharpness, trust, damping = dials.sigmoid().split(1, 1)
        choice = torch.addcmul(prior, evidence[:, : self.count], sharpness, value=-6).softmax(1)
        velocity = (candidates * choice[:, None]).sum(2)

        now, before = solved_by
        fold = now.shape[-1] // coarse.shape[-1]
        finer = velocity.detach() if fold == 1 else repeat(velocity.detach() * fold, fold)
        equations = normal_equations(now, warp(before, finer), fold)
        # Dividing by the contrast stops one strong edge from outvoting the texture around it.
        contrast = equations[:, :1] + equations[:, 2:3] + 0.02
        equations = equations * (trust * contrast.rsqrt())
        # Coarse levels pool whole velocities, which fills flat regions. The last pools corrections alone,
        # which keeps the borders that the choice made.
        own = velocity if camera is None else velocity - camera
        if fold == 1:
            equations = about_velocity(equations, -own)
        for spread, kernel in zip(self.spreads, softmax(kernels.unflatten(1, (-1, 5)), 2).unbind(1), strict=True):
            equations = mix([equations, *neighbours(equations, spread)], kernel)
        if fold == 1:
            equations = about_velocity(equations, own)
        correction = solve_velocity(equations, damping + 1e-4).clamp(-3, 3)
        return Refined(velocity, velocity.add(correction, alpha=1 / fold), equations, hidden)


class Sharpener(nn.Module):
    """Doubles a velocity's resolution. Each pixel reads it a little to one side, away from a border."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.head = Head(width, 8, gain=0.1)

    def forward(self, velocity: Tensor, hidden: Tensor) -> Tensor:
        return warp(velocity * 2, interleave(self.head(hidden)))


class Velocities(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        c2, c4, c8, c16 = WIDTHS
        h2, h4, h8, h16 = HIDDEN
        self.search16 = Search(4, (c16,), h16, (1, 2))
        self.search8 = Search(2, (c8, h16, 2), h8, (1, 2))
        self.refine8 = Refiner(2, (h8,), h8, (1, 2), (1, 2, 4), camera=False)
        self.refine4 = Refiner(3, (c4, h8), h4, (1, 2), (1, 2, 4))
        self.refine2 = Refiner(2, (c2, h4), h2, (1,), (1, 2, 3), rest=False)
        self.sharpen = Sharpener(h2)

    def search(self, now: Encoding, before: Encoding, start: Tensor | None = None) -> Searched:
        """First guesses at strides 16 and 8. Only a whole frame can give a `start`, in cells of stride 16."""
        _, g8, g16 = zip(now.groups, before.groups, strict=True)
        guess, earlier = torch.zeros_like(g16[0][:, :2]), g16[1]
        if start is not None:
            guess = guess + start
            earlier = warp(earlier, guess)
        m16, hidden = self.search16(guess, g16[0], earlier, now.context[3])
        guess = _finer(m16.velocity)
        m8, hidden = self.search8(guess, g8[0], warp(g8[1], guess), now.context[2], hidden, compress(guess))
        return Searched(m16, m8, hidden)

    @torch.no_grad()
    def _far_guess(self, now: Encoding, before: Encoding) -> Tensor:
        """The overviews' motion, on the picture's own stride-8 grid."""
        velocity = self._down_to_coarse(*now.overview, *before.overview)[1].velocity
        rows, columns = now.groups[1].shape[-2:]
        across, down = F.interpolate(velocity, (rows, columns), mode="nearest-exact").split(1, 1)
        return torch.cat([across * (columns / velocity.shape[-1]), down * (rows / velocity.shape[-2])], 1)

    def coarse(self, g8: Pair, guess: Tensor, hidden: Tensor) -> Refined:
        return self.refine8(guess.detach(), None, g8, g8, hidden)

    def middle(self, now: Encoding, before: Encoding, v8: Tensor, hidden: Tensor, camera: Tensor) -> Refined:
        c4, g4 = now.context[1], (now.groups[0], before.groups[0])
        return self.refine4(_finer(v8), affine_field(camera / 4, c4), g4, g4, c4, hidden)

    def fine(self, now: Encoding, before: Encoding, v4: Tensor, hidden: Tensor, camera: Tensor) -> Fine:
        c2, pixels = now.context[0], ((now.tone, before.tone), (now.detail, before.detail))
        r2 = self.refine2(_finer(v4), affine_field(camera / 2, c2), *pixels, c2, hidden)
        return Fine(r2, self.sharpen(r2.velocity, r2.hidden))

    def _down_to_coarse(self, now: Encoding, before: Encoding) -> tuple[Searched, Refined]:
        """A small picture is matched from end to end. A large one gets the far moves from its overview."""
        g8 = now.groups[1], before.groups[1]
        if now.overview:
            far = self._far_guess(now, before)
            start = shrink(far, 2) / 2
            searched = self.search(now, before, start.round() * (length(start) > _EASY))
        else:
            searched = self.search(now, before, self.search16.pan(now.groups[2], before.groups[2]))
            far = leaps(searched.m8.velocity, *g8)
        return searched, self.coarse(g8, better_of(searched.m8.velocity, far, *g8), searched.hidden)

    def forward(self, now: Encoding, before: Encoding) -> Motion:
        searched, r8 = self._down_to_coarse(now, before)
        camera = r8.camera(8, (1.5, 0.7, 0.4))
        r4 = self.middle(now, before, r8.velocity, r8.hidden, camera)
        camera = r4.camera(4, (0.4, 0.2), camera)
        return Motion(searched, r8, r4, self.fine(now, before, r4.velocity, r4.hidden, camera), camera)


def _finer(velocity: Tensor) -> Tensor:
    """The next level's starting point. Each level has its own loss, so no gradient passes between them."""
    return enlarge(velocity.detach() * 2, 2)
