"""Eq. 21's α_y: the forecast of the next frame, from past frames only.

Everything here except the pictures lies on the stride-4 grid, with velocities in pixels per step.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ..catalogue import GROUP_CHANNELS
from ..ops import blur, enlarge, length, neighbours, origins, repeat, sample, shrink, splat, unit, warp
from .layers import Head, Trunk, compress

WIDTH = 16
VECTORS, SCALARS = 7, 9
EVIDENCE = 2 * VECTORS + SCALARS
CAMERA_GAP = slice(2 * VECTORS - 2, 2 * VECTORS)  # The evidence's channels for the camera's velocity less the cell's.
PLAN = 10  # Two velocities and six shares.
_FAST_PAN = 8.0  # Pixels per step, at which a velocity's correction is halved. Training has few faster pans.


class Pictures(NamedTuple):
    """What a forecast is painted with, all on the current frame's grid."""

    now: Tensor
    aligned: Tensor  # The previous frame, carried here by the flow.
    backdrop: Tensor  # What each pixel showed when it was last at rest.


def project(velocity: Tensor, weight: Tensor, steps: float = 1) -> tuple[Tensor, Tensor]:
    """Where all cells will be `steps` on: the weighted sums of (velocity, 1) that arrive, and how many cells do."""
    arriving = torch.cat([velocity * weight, weight, torch.ones_like(weight)], 1)
    sums, arrivals = splat(arriving, velocity * (steps / 4)).split([3, 1], 1)
    return sums + 0.003 * arriving[:, :3], arrivals


def _mean(sums: Tensor) -> Tensor:
    return sums[:, :2] / sums[:, 2:]


def precedence(velocity: Tensor, camera: Tensor) -> Tensor:
    """Where paths meet, what moves against the camera is taken to be in front."""
    return (length(velocity - camera) * 0.8).clamp(max=2).exp()


def update_backdrop(backdrop: Tensor, picture: Tensor, velocity: Tensor, keep: Tensor) -> Tensor:
    """Forgets quickly where the picture rests, hardly at all under something that moves, and all if `keep` is 0."""
    kept = (0.997 - 0.15 * torch.exp(-8 * blur(length(velocity), 1))) * keep
    return torch.lerp(picture, backdrop, repeat(kept, 4))


def squared_gap(picture: Tensor, other: Tensor) -> Tensor:
    """Summed over colours, on the stride-4 grid."""
    return shrink((picture - other).square_().sum(1, keepdim=True), 4)


def gather_evidence(
    pictures: Pictures, velocity: Tensor, camera: Tensor, changes: Tensor, miss: Tensor, copy_miss: Tensor
) -> Tensor:
    """The predictor's input, on the next frame's grid: VECTORS velocities, then SCALARS measures of doubt.

    `changes` holds the last two accelerations. The misses are the squared errors of the last forecast and frame.
    """
    errors = copy_miss, *(squared_gap(pictures.now, other) for other in (pictures.aligned, pictures.backdrop))
    # The flow of a moving edge is surer than that of a flat region, and matters more to the picture.
    sums, arrivals = project(velocity, precedence(velocity, camera) * (blur(errors[0], 1) + 3e-4).sqrt())
    ahead, near, wide = _mean(sums), _mean(blur(sums, 2)), _mean(enlarge(blur(shrink(sums, 4), 1), 4))
    doubts = torch.log(torch.cat([miss, *errors], 1) + 3e-5) * 0.4 + 3
    carried_changes, carried_doubts = warp(torch.cat([changes, doubts], 1), ahead / 4).split([4, 4], 1)
    vectors = [ahead, carried_changes, *(other - ahead for other in (velocity, near, wide, camera))]
    return torch.cat([*vectors, arrivals.clamp(max=3) - 1, doubts, carried_doubts], 1)


class Predictor(nn.Module):
    """Turns the evidence and feature group 1 into a plan for `render`."""

    def __init__(self) -> None:
        super().__init__()
        self.trunk = Trunk((2 * VECTORS + 2 * VECTORS + SCALARS, GROUP_CHANNELS[0]), WIDTH, (1, 2, 4))
        self.head = Head(WIDTH, 2 * VECTORS + PLAN - 2, gain=0.02)

    def forward(self, evidence: Tensor, features: Tensor) -> Tensor:
        flat, scalars = evidence.split([2 * VECTORS, SCALARS], 1)
        vectors, ahead = flat.unflatten(1, (VECTORS, 2)), flat[:, :2]
        lengths = (vectors.square().sum(2) + 1e-6).sqrt()
        along = (vectors * unit(ahead, 0.1)[:, None]).sum(2)
        measures = torch.cat([compress(torch.cat([flat, lengths, along], 1)), scalars], 1)
        hidden = self.trunk(measures, warp(unit(features, 0.3), ahead / 4))
        gains, others, nudge, shares = self.head(hidden).split([VECTORS, VECTORS, 2, PLAN - 4], 1)
        # Scaling measured vectors, rather than naming new ones, carries over to any direction and speed.
        gains, camera = gains.tanh(), ahead + flat[:, CAMERA_GAP]
        correction = (vectors * gains[:, :, None]).sum(1) + nudge * lengths[:, :1].clamp(max=0.5)
        # A pan keeps its speed, so only a thing's own share of its velocity is scaled.
        first = ahead + (correction - camera * gains[:, :1]) / (1 + length(camera) / _FAST_PAN)
        second = first + (vectors * others.tanh()[:, :, None]).sum(1)
        return torch.cat([first, second, shares.tanh()], 1)


def _sharpening(picture: Tensor, amounts: Tensor) -> Tensor:
    """The brightness's second differences across and down, weighted by the two `amounts` and negated."""
    brightness = picture.detach().sum(1, keepdim=True)
    left, right, above, below = neighbours(brightness, 1)
    across, down = amounts.split(1, 1)
    return torch.addcmul(
        across * torch.lerp(left, right, 0.5).neg_().add_(brightness),
        down,
        torch.lerp(above, below, 0.5).neg_().add_(brightness),
    )


def render(pictures: Pictures, plan: Tensor, steps: Tensor | float = 1) -> Tensor:
    """The frame moved on sharply, blended where the plan is unsure with a softer second guess, with the frame
    as it is, and with the backdrop that a thing uncovers. One share continues or undoes the latest change.

    Bilinear sampling blurs by the fraction of a pixel that it moves. Undoing that costs half of bicubic sampling.
    """
    velocities, shares, sharpened = plan.split([4, 4, 2], 1)
    velocities = velocities * steps
    fraction = velocities.detach()[:, :2].frac().abs()
    plan = torch.cat([velocities, shares, (fraction * (1 - fraction)).mul_(0.5).add(sharpened, alpha=0.3)], 1)
    first, second, softened, copied, uncovered, undone, amounts = enlarge(plan, 4).split([2, 2, 1, 1, 1, 1, 2], 1)
    sharp = warp(torch.lerp(pictures.now, pictures.aligned, undone), first)
    soft = sample(shrink(pictures.now, 2), origins(second))
    forecast = (sharp + _sharpening(sharp, amounts)) * (1 - softened - copied - uncovered)
    return forecast.addcmul_(soft, softened).addcmul_(pictures.now, copied).addcmul_(pictures.backdrop, uncovered)


def render_ahead(pictures: Pictures, plan: Tensor, camera: Tensor, horizon: int) -> Tensor:
    """The forecast `horizon` steps on: the plan moves with its own velocity, which is trusted less each step."""
    velocity = _mean(project(plan[:, :2], precedence(plan[:, :2], camera), horizon - 1)[0])
    carried = warp(plan, velocity * ((horizon - 1) / 4))
    velocities, softened, others = carried.split([4, 1, PLAN - 5], 1)
    doubt = (length(velocities[:, :2]) * (0.06 * (horizon - 1))).clamp(max=0.5)
    plan = torch.cat([velocities, torch.lerp(softened, torch.ones_like(softened), doubt), others], 1)
    return render(pictures, plan, horizon**0.93)
