"""The losses of one step. A pure function of tensors, with no host synchronisation and fixed shapes."""

from functools import reduce
from typing import NamedTuple

import torch
from torch import Tensor

from ..losses.affordance import affordance_conjugation, affordance_implication, role_implication
from ..losses.conjugation import conjugation
from ..losses.grouping import group, identity, separation, singled_out
from ..losses.inertia import inertia_error
from ..losses.labels import label_error
from ..losses.parts import Kinds, assign_parts
from ..losses.prediction import prediction_error
from ..losses.regularity import roughness
from ..models.network import Network
from ..models.predictor import Pictures, render
from ..ops import in_frame, repeat
from ..replay.augmentation import Augmentation
from ..replay.crops import Crops
from ..replay.views import Windows
from ..runtime.engines import Engine
from .flow_levels import LevelState, Terms, run_levels
from .optimiser import StepSettings


def total(conjugacy: Tensor, regularisation: Tensor, prediction: Tensor, weights: Tensor) -> Tensor:
    """Eq. 22: S = λ_A A + λ_E E + λ_R R. The paper has λ_A = 1."""
    return (torch.stack([conjugacy, regularisation, prediction]) * weights).sum()


LOSSES = (
    "S",
    "A",
    "E",
    "R",
    "augmentation",
    "inertia",
    "separation",
    "identity",
    "scale",
    "parts",
    "affordance",
    "roles",
    "labels",
)
_SPARSE = (..., slice(None, None, 2), slice(None, None, 2))


class ViewBatch(NamedTuple):
    """What things are learned from."""

    windows: Windows
    prototypes: tuple[Tensor, Tensor]  # Of the windows' movers, and of their rivals.
    looks: Tensor  # For each label, 1 if it was taught by look.


class Batch(NamedTuple):
    crops: Crops
    start: Augmentation | Crops | LevelState  # Of the flow's turn in this step.
    levels: tuple[int, ...]
    view_batches: tuple[ViewBatch, ...]  # One or none.
    weights: Tensor  # λ_A, λ_E and λ_R.
    settings: StepSettings


class ViewStatistics(NamedTuple):
    """What a batch of views leaves behind."""

    kinds: Kinds
    means: Tensor  # Each mover's features.


class StepOutputs(NamedTuple):
    losses: Tensor  # LOSSES
    statistics: list[ViewStatistics]
    state: LevelState


def forecast_error(
    network: Network, pictures: Pictures, evidence: Tensor, features: Tensor, after: Tensor, interval: Tensor
) -> Tensor:
    """R. Pixels whose source lies outside the crop cannot be foreseen, and count little."""
    forecast = render(pictures, network.predictor(evidence, features), interval)
    framed = repeat(in_frame(evidence[:, :2] * (interval / 4)), 4)
    measure = (0.2 + 0.8 * framed) * (interval > 0)
    return 10 * prediction_error(forecast, after, measure)


def crop_losses(network: Network, crops: Crops) -> dict[str, Tensor]:
    _, now, aligned, backdrop, after = (crops.pictures / 255).unbind(1)
    features, until = network.encoder.first_group(now), crops.interval[:, 1, None, None, None]
    pictures, evidence = Pictures(now, aligned, backdrop), crops.evidence.float()
    gap, next_gap = crops.gaps.float().split([3, 2], 1)
    return {
        "R": forecast_error(network, pictures, evidence, features, after, until),
        "inertia": inertia_error(network.inertia, gap, next_gap, (until > 0).float()),
    }


def thing_losses(network: Network, view_batch: ViewBatch) -> tuple[dict[str, Tensor], ViewStatistics]:
    windows, prototypes, looks = view_batch
    movers, known = windows.movers / 255, windows.known / 255
    features = network.appearance((windows.pictures * (windows.light / 255)).clamp(max=1))
    groups = group(features, movers, prototypes[0])
    means, things = groups.means.flatten(0, 1), singled_out(groups, movers).flatten()
    kinds = Kinds(*network.meanings.buffers())
    parts, kinds = assign_parts(means, things, windows.moving.flatten(), kinds)
    # These fields are pointwise, so a quarter of the cells teach them as well as all.
    meaning, history = network.meanings(features[_SPARSE]), windows.history[_SPARSE] / 255
    witnessed = known[_SPARSE] * (1.1 - meaning.parts[:, :1]) * windows.witnessed
    losses = {
        "separation": separation(groups, movers, windows.moving, known),
        "identity": 0.3 * identity(groups, *prototypes),
        "parts": 0.1 * parts,
        "affordance": affordance_implication(meaning.affordance, meaning.parts, history, witnessed),
        "roles": role_implication(meaning.roles, meaning.parts, history, witnessed),
    }
    if len(looks):
        rows = network.read_out[0][: len(looks)]
        losses["labels"] = 2 * label_error(rows, looks, features, movers, windows.names, known)
    if windows.travel is not None:
        # With nothing moving there is nothing to oppose A and E, so such a view teaches the features nothing.
        (now, before), eventful, measure = features.split(1), movers.amax(), in_frame(windows.travel) * known[:1]
        losses["A"] = eventful * 0.5 * conjugation(now, before.detach(), windows.travel, measure)
        losses["E"] = eventful * 0.1 * roughness(now)
        steadiness = affordance_conjugation(meaning, windows.travel[_SPARSE] / 2, measure[_SPARSE])
        losses["affordance"] = losses["affordance"] + 0.1 * steadiness
    return losses, ViewStatistics(kinds, groups.means.detach())


def _tally(terms: list[Terms], weights: Tensor) -> tuple[Tensor, Tensor]:
    """The sum to minimise, which is S and the terms that repair and extend it, and each of LOSSES."""
    zero = weights.new_zeros(())
    losses = {name: reduce(torch.add, [term[name] for term in terms if name in term] or [zero]) for name in LOSSES}
    losses["S"] = total(losses["A"], losses["E"], losses["R"], weights)
    minimised = [value for name, value in losses.items() if name not in ("A", "E", "R") and value is not zero]
    return reduce(torch.add, minimised), torch.stack(list(losses.values())).detach()


def flow_loss(
    network: Network, start: Augmentation | Crops | LevelState, levels: tuple[int, ...], weights: Tensor
) -> tuple[Tensor, Tensor, LevelState]:
    terms, state = run_levels(network, start, levels)
    return *_tally(terms, weights), state


def forecast_loss(network: Network, crops: Crops, weights: Tensor) -> tuple[Tensor, Tensor]:
    return _tally([crop_losses(network, crops)], weights)


def things_loss(network: Network, view_batch: ViewBatch, weights: Tensor) -> tuple[Tensor, Tensor, ViewStatistics]:
    terms, statistics = thing_losses(network, view_batch)
    return *_tally([terms], weights), statistics


def compute_losses(engine: Engine, network: Network, batch: Batch) -> tuple[Tensor, StepOutputs]:
    """The step's loss, in parts that need nothing of one another."""
    flow = engine.forward(flow_loss, network, batch.start, batch.levels, batch.weights)
    forecast = engine.forward(forecast_loss, network, batch.crops, batch.weights)
    shown = [engine.forward(things_loss, network, view_batch, batch.weights) for view_batch in batch.view_batches]
    engine.join()
    loss, losses = (
        reduce(torch.add, values) for values in zip(*(x[:2] for x in (flow, forecast, *shown)), strict=True)
    )
    return loss, StepOutputs(losses, [statistics for *_, statistics in shown], flow[2])
