"""How the flow learns. No gradient passes between its levels, so they can take turns on one scene, a step each."""

from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from . import objective
from .camera import fit_affine
from .catalogue import GROUP_STRIDES
from .encoder import Encoding, to_tone
from .glimpses import Glimpses
from .known_motion import coarse_error, fine_error, middle_error
from .network import Network
from .operators import in_frame, weighted_mean
from .predictor import CAMERA_GAP
from .rehearsal import Rehearsal, perform
from .velocity import Refined

LEVELS = COARSE, MIDDLE, FINE = 0, 1, 2
_RESTRAINT = 2e-3
_DEPTHS = (4, 2, 1)  # Of the encoder, that each level reads.
_REAL_WEIGHT = 0.1  # Against a rehearsal. Real frames cannot show the truth, and at full weight they spoil good flow.


class Rehearsed(NamedTuple):
    pair: Tensor  # The earlier picture, then the later.
    camera: Tensor
    truth: Tensor


class Real(NamedTuple):
    pair: Tensor
    camera: Tensor
    after: Tensor
    pace: Tensor  # As in a glimpse.


class Baton(NamedTuple):
    """What one level hands to the next."""

    scene: Rehearsed | Real
    velocity: Refined | None


def _begin(source: Rehearsal | Glimpses) -> Baton:
    if isinstance(source, Rehearsal):
        pair, truth = perform(source)
        return Baton(Rehearsed(pair, source.camera, truth), None)
    pictures, evidence, pace = source.pictures[0] / 255, source.evidence[:1].float(), source.pace[0]
    camera = (evidence[:, :2] + evidence[:, CAMERA_GAP]) * pace[0]
    return Baton(Real(pictures[:2], fit_affine(camera, torch.ones_like(camera[:, :1]), (9,)), pictures[4:], pace), None)


def _group_terms(now: Encoding, before: Encoding, index: int, velocity: Tensor, follows: Tensor) -> dict[str, Tensor]:
    """A and E of one feature group."""
    stride, group, measure = GROUP_STRIDES[index], now.groups[index], in_frame(velocity.detach()) * follows
    return {
        "A": 0.1 * objective.group_conjugation(group, before.groups[index], velocity, measure),
        "E": 0.4 / stride * objective.regularity(velocity * stride, group) * follows,
        "scale": 0.1 * objective.scale_floor(group),
    }


def _colour_term(scene: Real, flow: Tensor) -> dict[str, Tensor]:
    """A of the optical flow."""
    (before, now), (since, until) = to_tone(scene.pair).split(1), scene.pace
    error = objective.colour_conjugation(now, before, to_tone(scene.after), flow, flow * (until / since.clamp(min=0.1)))
    return {"A": weighted_mean(error, in_frame(flow.detach()) * (since > 0))}


def _restraint(hidden: Tensor) -> Tensor:
    """A young flow's long steps can drive a refiner's choice to a certainty, from which no gradient leads back."""
    return _RESTRAINT * hidden.float().square().mean()


def run_leg(
    network: Network, start: Rehearsal | Glimpses | Baton, levels: tuple[int, ...]
) -> tuple[list[dict[str, Tensor]], Baton]:
    """The losses of consecutive `levels`. A new scene starts at COARSE, from a rehearsal or a glimpse's real frames."""
    scene, refined = start if isinstance(start, Baton) else _begin(start)
    encoding = network.encoder(scene.pair, _DEPTHS[levels[0]])
    before, now = encoding.rows(slice(1)), encoding.rows(slice(1, 2))
    errors, groups, flow, refiners = [], {}, None, []
    if COARSE in levels:
        coarse = network.velocities.coarse(now, before)
        refined, groups = coarse.r8, {1: coarse.r8.velocity, 2: coarse.m16.velocity}
        errors.append(partial(coarse_error, coarse))
        refiners.append(refined)
    assert refined is not None
    if MIDDLE in levels:
        refined = network.velocities.middle(now, before, refined, scene.camera)
        groups[0] = refined.velocity
        errors.append(partial(middle_error, refined))
        refiners.append(refined)
    if FINE in levels:
        fine = network.velocities.fine(now, before, refined, scene.camera)
        flow = fine.flow
        errors.append(partial(fine_error, fine))
        refiners.append(fine.r2)
    baton = Baton(scene, Refined._make(x.detach() for x in refined))
    restraints = [{"scale": _restraint(refiner.hidden)} for refiner in refiners if levels == LEVELS]
    if isinstance(scene, Rehearsed):
        return [*restraints, *({"rehearsal": error(scene.truth)} for error in errors)], baton
    terms = [_group_terms(now, before, index, velocity, scene.pace[0] > 0) for index, velocity in groups.items()]
    terms += [] if flow is None else [_colour_term(scene, flow)]
    return [*restraints, *({name: _REAL_WEIGHT * value for name, value in term.items()} for term in terms)], baton
