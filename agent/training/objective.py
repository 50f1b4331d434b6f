"""The losses of one step. A pure function of tensors, with no host synchronisation and fixed shapes."""

from functools import reduce
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ..losses.affordance import affordance_conjugation, affordance_implication, role_implication, solitude_implication
from ..losses.conjugation import conjugation
from ..losses.grouping import group, identity, separation, singled_out
from ..losses.inertia import inertia_error
from ..losses.labels import label_error
from ..losses.parts import Kinds, assign_parts
from ..losses.prediction import prediction_error
from ..losses.regularity import roughness
from ..models.general import blended
from ..models.network import Network
from ..models.predictor import Pictures, render
from ..models.readout import label_odds
from ..ops import in_frame, repeat
from ..replay.augmentation import Augmentation
from ..replay.crops import Clip, Crops
from ..replay.views import Windows, unpacked
from ..runtime.engines import Engine
from ..terms import AFFORDANCE, BUILT_IN, IDENTITY, INERTIA, LABELS, PARTS, ROLES, SEPARATION, TOTAL, A, E, R, Term
from .flow_levels import LevelState, Losses, run_levels
from .optimiser import StepSettings
from .schedule import Turn

GAUGES = (TOTAL, *(term.name for term in BUILT_IN))

# Factors within a term, which bring its pieces to a like size. The terms' own weights are in `terms.py`.
_FORECAST = 10  # R of pictures that run from 0 to 1 is a few hundredths.
_UNFORESEEABLE = 0.2  # What a pixel whose source lies outside the crop counts for in R.
_FEATURES_A, _FEATURES_E = 0.5, 0.1  # Of `features`, against the flow's groups.
_AFFORDANCE_CONJUGATION = 0.01  # Eqs. 17 and 18 against Eq. 24. They mostly hold already, by Eq. 13.
_UNEVENTFUL = 0.15  # What a frame with no contact counts for in Eqs. 24 and 25, against one with.

_SPARSE = (..., slice(None, None, 2), slice(None, None, 2))


class ViewBatch(NamedTuple):
    """What things are learned from."""

    windows: Windows
    prototypes: tuple[Tensor, Tensor]  # Of the windows' movers, and of their rivals.
    looks: Tensor  # For each label, 1 if it was taught by look.


class Batch(NamedTuple):
    crops: Crops
    start: Augmentation | Crops | LevelState  # Of the flow's turn in this step.
    view_batches: tuple[ViewBatch, ...]  # One or none.
    weights: Tensor  # Of each built-in term.
    settings: StepSettings


class ViewStatistics(NamedTuple):
    """What a batch of views leaves behind."""

    kinds: Kinds
    means: Tensor  # Each mover's features.


class StepOutputs(NamedTuple):
    losses: Tensor  # GAUGES
    statistics: list[ViewStatistics]
    state: LevelState


def forecast_error(
    network: Network, pictures: Pictures, evidence: Tensor, features: Tensor, after: Tensor, interval: Tensor
) -> Tensor:
    """R. Pixels whose source lies outside the crop cannot be foreseen, and count little."""
    forecast = render(pictures, network.predictor(evidence, features), interval)
    framed = repeat(in_frame(evidence[:, :2] * (interval / 4)), 4)
    measure = (_UNFORESEEABLE + (1 - _UNFORESEEABLE) * framed) * (interval > 0)
    return _FORECAST * prediction_error(forecast, after, measure)


def crop_losses(network: Network, crops: Crops) -> Losses:
    _, now, aligned, backdrop, after = (crops.pictures / 255).unbind(1)
    features, until = network.encoder.first_group(now), crops.interval[:, 1, None, None, None]
    pictures, evidence = Pictures(now, aligned, backdrop), crops.evidence.float()
    gap, next_gap = crops.gaps.float().split([3, 2], 1)
    return {
        R: forecast_error(network, pictures, evidence, features, after, until),
        INERTIA: inertia_error(network.inertia, gap, next_gap, (until > 0).float()),
    }


def _halved(field: Tensor) -> Tensor:
    return F.avg_pool2d(field, 2)


def thing_losses(network: Network, view_batch: ViewBatch) -> tuple[Losses, ViewStatistics]:
    windows, prototypes, looks = view_batch
    movers, known = windows.movers / 255, windows.known / 255
    pictures = (windows.pictures * (windows.light / 255)).clamp(max=1)
    own = network.appearance(pictures)
    general = None if windows.general is None else unpacked(windows.general)
    features = own if general is None else blended(own, network.blend(general))
    groups = group(features, movers, prototypes[0])
    means, things = groups.means.flatten(0, 1), singled_out(groups, movers).flatten()
    kinds = Kinds(*network.meanings.buffers())
    parts, kinds = assign_parts(means, things, kinds)
    # These fields are pointwise, so a quarter of the cells teach them as well as all.
    meaning = network.meanings(_halved(features.detach()), network.hints.disturbed(pictures, general, windows.noise))
    history, (contact, ordinary) = _halved(windows.history / 255), (_halved(known) * windows.witnessed).split(1, 1)
    witnessed = contact + _UNEVENTFUL * ordinary
    losses = {
        SEPARATION: separation(groups, movers, windows.moving, known),
        IDENTITY: identity(groups, *prototypes),
        PARTS: parts,
        AFFORDANCE: affordance_implication(meaning.affordance, meaning.kinds, history, witnessed),
        ROLES: role_implication(meaning.roles, history, witnessed)
        + solitude_implication(meaning.roles, _halved(movers), ordinary),
    }
    if len(looks):
        odds = label_odds(network.read_out[0][: len(looks)], features, None, general)
        losses[LABELS] = label_error(odds, looks, movers, windows.names, known)
    if windows.travel is not None:
        # With nothing moving there is nothing to oppose A and E, so such a view teaches the features nothing.
        (now, before), eventful, measure = own.split(1), movers.amax(), in_frame(windows.travel) * known[:1]
        losses[A] = eventful * _FEATURES_A * conjugation(now, before.detach(), windows.travel, measure)
        losses[E] = eventful * _FEATURES_E * roughness(now)
        steadiness = affordance_conjugation(meaning, windows.travel[_SPARSE] / 2, measure[_SPARSE])
        losses[AFFORDANCE] = losses[AFFORDANCE] + _AFFORDANCE_CONJUGATION * steadiness
    return losses, ViewStatistics(kinds, groups.means.detach())


def added_loss(term: Term, network: Network, clip: Clip) -> Tensor:
    assert term.function
    if not (isinstance(loss := term.function(network, clip), Tensor) and loss.numel() == 1):
        found = f"shape {tuple(loss.shape)}" if isinstance(loss, Tensor) else type(loss).__name__
        raise ValueError(f"the loss term {term.name!r} must return a tensor with one value, got {found}")
    return loss.reshape(()).float()


def _tally(pieces: list[Losses]) -> Tensor:
    """The sum of each built-in term's pieces. A piece of any other term raises KeyError."""
    found: dict[Term, list[Tensor]] = {term: [] for term in BUILT_IN}
    for losses in pieces:
        for term, loss in losses.items():
            found[term].append(loss)
    zero = loss.new_zeros(())
    return torch.stack([reduce(torch.add, values or [zero]) for values in found.values()])


def total(losses: Tensor, weights: Tensor) -> Tensor:
    """Eq. 22: S = λ_A A + λ_E E + λ_R R, of values for each built-in term. The paper has λ_A = 1."""
    weighted = losses * weights
    return reduce(torch.add, [weighted[BUILT_IN.index(term)] for term in (A, E, R)])


def flow_part(network: Network, start: Augmentation | Crops | LevelState, turn: Turn) -> tuple[Tensor, LevelState]:
    pieces, state = run_levels(network, start, turn)
    return _tally(pieces), state


def forecast_part(network: Network, crops: Crops) -> Tensor:
    return _tally([crop_losses(network, crops)])


def things_part(network: Network, view_batch: ViewBatch) -> tuple[Tensor, ViewStatistics]:
    losses, statistics = thing_losses(network, view_batch)
    return _tally([losses]), statistics


def compute_losses(engine: Engine, network: Network, batch: Batch) -> tuple[Tensor, StepOutputs]:
    """Eq. 23's sum to minimise: S and the terms that extend it, in parts that need nothing of one another."""
    flow, state = engine.forward(flow_part, network, batch.start, batch.settings.turn)
    forecast = engine.forward(forecast_part, network, batch.crops)
    things = [engine.forward(things_part, network, view_batch) for view_batch in batch.view_batches]
    engine.join()
    losses = reduce(torch.add, [flow, forecast, *(losses for losses, _ in things)])
    gauges = torch.cat([total(losses.detach(), batch.weights)[None], losses.detach()])
    return (losses * batch.weights).sum(), StepOutputs(gauges, [statistics for _, statistics in things], state)
