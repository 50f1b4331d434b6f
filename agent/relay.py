"""How the flow learns. No gradient passes between its levels, so they can take turns on one scene, a step each."""

from typing import NamedTuple

import torch
from torch import Tensor

from . import objective
from .camera import fit_affine
from .catalogue import GROUP_STRIDES
from .encoder import Encoding, to_tone
from .glimpses import Glimpses
from .known_motion import coarse_error, fine_error, middle_error, search_error
from .network import Network
from .operators import in_frame, weighted_mean
from .predictor import CAMERA_GAP
from .rehearsal import Rehearsal, perform
from .velocity import Pair

LEVELS = SEARCH, COARSE, MIDDLE, FINE = 0, 1, 2, 3
_DEPTHS = (4, 0, 2, 1)  # Of the encoder, that each level runs.
_RESTRAINT = 2e-3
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
    velocity: Tensor
    hidden: Tensor
    g8: Pair  # Feature group 2, which spares the coarse level a pass through the encoder.


Terms = dict[str, Tensor]


def _begin(source: Rehearsal | Glimpses) -> Rehearsed | Real:
    if isinstance(source, Rehearsal):
        pair, truth = perform(source)
        return Rehearsed(pair, source.camera, truth)
    pictures, evidence, pace = source.pictures[0] / 255, source.evidence[:1].float(), source.pace[0]
    camera = (evidence[:, :2] + evidence[:, CAMERA_GAP]) * pace[0]
    return Real(pictures[:2], fit_affine(camera, torch.ones_like(camera[:, :1]), (9,)), pictures[4:], pace)


def _group_terms(scene: Real, groups: Pair, index: int, velocity: Tensor) -> Terms:
    """A and E of one feature group."""
    (group, before), stride, follows = groups, GROUP_STRIDES[index], scene.pace[0] > 0
    return {
        "A": 0.1 * objective.group_conjugation(group, before, velocity, in_frame(velocity.detach()) * follows),
        "E": 0.4 / stride * objective.regularity(velocity * stride, group) * follows,
        "scale": 0.1 * objective.scale_floor(group),
    }


def _colour_term(scene: Real, flow: Tensor) -> Terms:
    """A of the optical flow."""
    (before, now), (since, until) = to_tone(scene.pair).split(1), scene.pace
    error = objective.colour_conjugation(now, before, to_tone(scene.after), flow, flow * (until / since.clamp(min=0.1)))
    return {"A": weighted_mean(error, in_frame(flow.detach()) * (since > 0))}


def _restraint(hidden: Tensor) -> Tensor:
    """A young flow's long steps can drive a refiner's choice to a certainty, from which no gradient leads back."""
    return _RESTRAINT * hidden.float().square().mean()


def _search(network: Network, scene: Rehearsed | Real, now: Encoding, before: Encoding) -> tuple[Terms, Baton]:
    searched, (_, g8, g16) = network.velocities.search(now, before), zip(now.groups, before.groups, strict=True)
    baton = Baton(scene, searched.m8.velocity, searched.hidden, g8)
    if isinstance(scene, Real):
        return _group_terms(scene, g16, 2, searched.m16.velocity), baton
    return {"rehearsal": search_error(searched, scene.truth)}, baton


def _coarse(network: Network, baton: Baton) -> tuple[Terms, Baton]:
    scene, r8 = baton.scene, network.velocities.coarse(baton.g8, baton.velocity, baton.hidden)
    baton = baton._replace(velocity=r8.velocity, hidden=r8.hidden)
    if isinstance(scene, Real):
        return _group_terms(scene, baton.g8, 1, r8.velocity), baton
    return {"rehearsal": coarse_error(r8, scene.truth)}, baton


def _middle(network: Network, baton: Baton, now: Encoding, before: Encoding) -> tuple[Terms, Baton]:
    scene, r4 = baton.scene, network.velocities.middle(now, before, baton.velocity, baton.hidden, baton.scene.camera)
    baton = baton._replace(velocity=r4.velocity, hidden=r4.hidden)
    if isinstance(scene, Real):
        return _group_terms(scene, (now.groups[0], before.groups[0]), 0, r4.velocity), baton
    return {"rehearsal": middle_error(r4, scene.truth)}, baton


def _fine(network: Network, baton: Baton, now: Encoding, before: Encoding) -> tuple[Terms, Baton]:
    scene, fine = baton.scene, network.velocities.fine(now, before, baton.velocity, baton.hidden, baton.scene.camera)
    baton = baton._replace(velocity=fine.r2.velocity, hidden=fine.r2.hidden)
    if isinstance(scene, Real):
        return _colour_term(scene, fine.flow), baton
    return {"rehearsal": fine_error(fine, scene.truth)}, baton


def run_leg(
    network: Network, start: Rehearsal | Glimpses | Baton, levels: tuple[int, ...]
) -> tuple[list[Terms], Baton]:
    """The losses of consecutive `levels`. A new scene starts at SEARCH, from a rehearsal or a glimpse's real frames."""
    scene, depth = start.scene if isinstance(start, Baton) else _begin(start), _DEPTHS[levels[0]]
    frames = network.encoder(scene.pair, depth).halves()[::-1] if depth else []
    weight, baton, terms = _REAL_WEIGHT if isinstance(scene, Real) else 1, start, []
    for level in levels:
        if not isinstance(baton, Baton):
            losses, baton = _search(network, scene, *frames)
        elif level == COARSE:
            losses, baton = _coarse(network, baton)
        else:
            losses, baton = (_middle if level == MIDDLE else _fine)(network, baton, *frames)
        terms.append({name: weight * value for name, value in losses.items()})
        if levels == LEVELS and level != SEARCH:
            terms.append({"scale": _restraint(baton.hidden)})
    assert isinstance(baton, Baton)
    return terms, Baton(
        scene, baton.velocity.detach(), baton.hidden.detach(), (baton.g8[0].detach(), baton.g8[1].detach())
    )
