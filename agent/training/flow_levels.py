"""How the flow learns. No gradient passes between its levels, so they can take turns on one scene, a step each."""

from typing import NamedTuple

import torch
from torch import Tensor

from ..catalogue import GROUP_STRIDES
from ..losses.augmentation import coarse_error, fine_error, middle_error, search_error
from ..losses.conjugation import colour_conjugation, group_conjugation
from ..losses.regularity import regularity
from ..losses.scale import scale_floor
from ..models.encoder import Encoding, to_tone
from ..models.network import Network
from ..models.predictor import CAMERA_GAP
from ..models.velocity import Pair
from ..ops import in_frame, weighted_mean
from ..ops.affine import fit_affine
from ..replay.augmentation import Augmentation, render_pair
from ..replay.crops import Crops
from ..terms import AUGMENTATION, SCALE, A, E, Term
from .schedule import COARSE, MIDDLE, SEARCH, Turn

_DEPTHS = (4, 0, 2, 1)  # Of the encoder, that each level runs.

# Factors within a term. The terms' own weights are in `terms.py`.
_REAL = 0.1  # Against an augmentation. Real frames cannot show the truth, and at full weight they spoil good flow.
_GROUP_A, _GROUP_SCALE = 0.1, 0.1  # Of a feature group, against the colours' A.
_GROUP_E = 0.4  # Over the group's stride, since a coarse cell spans that many more pixels of difference.
_RESTRAINT = 2e-3  # Per squared activation: negligible at their usual size of about 1.


class Augmented(NamedTuple):
    pair: Tensor  # The earlier picture, then the later.
    camera: Tensor
    truth: Tensor


class Real(NamedTuple):
    pair: Tensor
    camera: Tensor
    after: Tensor
    interval: Tensor  # As in a crop.


class LevelState(NamedTuple):
    """What one level hands to the next."""

    scene: Augmented | Real
    velocity: Tensor
    hidden: Tensor
    g8: Pair  # Feature group 2, which spares the coarse level a pass through the encoder.


Losses = dict[Term, Tensor]


def _begin(source: Augmentation | Crops) -> Augmented | Real:
    if isinstance(source, Augmentation):
        pair, truth = render_pair(source)
        return Augmented(pair, source.camera, truth)
    pictures, evidence, interval = source.pictures[0] / 255, source.evidence[:1].float(), source.interval[0]
    camera = (evidence[:, :2] + evidence[:, CAMERA_GAP]) * interval[0]
    return Real(pictures[:2], fit_affine(camera, torch.ones_like(camera[:, :1]), (9,)), pictures[4:], interval)


def _group_terms(scene: Real, groups: Pair, index: int, velocity: Tensor) -> Losses:
    """A and E of one feature group."""
    (group, before), stride, follows = groups, GROUP_STRIDES[index], scene.interval[0] > 0
    return {
        A: _GROUP_A * group_conjugation(group, before, velocity, in_frame(velocity.detach()) * follows),
        E: _GROUP_E / stride * regularity(velocity * stride, group) * follows,
        SCALE: _GROUP_SCALE * scale_floor(group),
    }


def _colour_term(scene: Real, flow: Tensor) -> Losses:
    """A of the optical flow."""
    (before, now), (since, until) = to_tone(scene.pair).split(1), scene.interval
    error = colour_conjugation(now, before, to_tone(scene.after), flow, flow * (until / since.clamp(min=0.1)))
    return {A: weighted_mean(error, in_frame(flow.detach()) * (since > 0))}


def _restraint(hidden: Tensor) -> Tensor:
    """A young flow's long steps can drive a refiner's choice to a certainty, from which no gradient leads back."""
    return _RESTRAINT * hidden.float().square().mean()


def _search(network: Network, scene: Augmented | Real, now: Encoding, before: Encoding) -> tuple[Losses, LevelState]:
    searched, (_, g8, g16) = network.velocities.search(now, before), zip(now.groups, before.groups, strict=True)
    state = LevelState(scene, searched.m8.velocity, searched.hidden, g8)
    if isinstance(scene, Real):
        return _group_terms(scene, g16, 2, searched.m16.velocity), state
    return {AUGMENTATION: search_error(searched, scene.truth)}, state


def _coarse(network: Network, state: LevelState) -> tuple[Losses, LevelState]:
    scene, r8 = state.scene, network.velocities.coarse(state.g8, state.velocity, state.hidden)
    state = state._replace(velocity=r8.velocity, hidden=r8.hidden)
    if isinstance(scene, Real):
        return _group_terms(scene, state.g8, 1, r8.velocity), state
    return {AUGMENTATION: coarse_error(r8, scene.truth)}, state


def _middle(network: Network, state: LevelState, now: Encoding, before: Encoding) -> tuple[Losses, LevelState]:
    scene, r4 = state.scene, network.velocities.middle(now, before, state.velocity, state.hidden, state.scene.camera)
    state = state._replace(velocity=r4.velocity, hidden=r4.hidden)
    if isinstance(scene, Real):
        return _group_terms(scene, (now.groups[0], before.groups[0]), 0, r4.velocity), state
    return {AUGMENTATION: middle_error(r4, scene.truth)}, state


def _fine(network: Network, state: LevelState, now: Encoding, before: Encoding) -> tuple[Losses, LevelState]:
    scene, fine = state.scene, network.velocities.fine(now, before, state.velocity, state.hidden, state.scene.camera)
    state = state._replace(velocity=fine.r2.velocity, hidden=fine.r2.hidden)
    if isinstance(scene, Real):
        return _colour_term(scene, fine.flow), state
    return {AUGMENTATION: fine_error(fine, scene.truth)}, state


def run_levels(
    network: Network, start: Augmentation | Crops | LevelState, turn: Turn
) -> tuple[list[Losses], LevelState]:
    """The losses of the turn's levels. A new scene starts at SEARCH, from an augmentation or a real crop."""
    scene, depth = start.scene if isinstance(start, LevelState) else _begin(start), _DEPTHS[turn.levels[0]]
    frames = network.encoder(scene.pair, depth).halves()[::-1] if depth else []
    weight, state, terms = _REAL if isinstance(scene, Real) else 1, start, []
    for level in turn.levels:
        if not isinstance(state, LevelState):
            losses, state = _search(network, scene, *frames)
        elif level == COARSE:
            losses, state = _coarse(network, state)
        else:
            losses, state = (_middle if level == MIDDLE else _fine)(network, state, *frames)
        terms.append({term: weight * value for term, value in losses.items()})
        if turn.young and level != SEARCH:
            terms.append({SCALE: _restraint(state.hidden)})
    assert isinstance(state, LevelState)
    return terms, LevelState(
        scene, state.velocity.detach(), state.hidden.detach(), (state.g8[0].detach(), state.g8[1].detach())
    )
