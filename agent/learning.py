"""The losses of one step. A pure function of tensors, with no host synchronisation and fixed shapes."""

from functools import reduce
from typing import NamedTuple

import torch
from torch import Tensor

from . import affordance, grouping, objective
from .engines import Engine
from .glimpses import Glimpses
from .inertia import inertia_error
from .network import Network
from .operators import in_frame, repeat
from .optimiser import Stride
from .predictor import Pictures, render
from .read_out import label_error
from .rehearsal import Rehearsal
from .relay import Baton, Terms, run_leg
from .views import Windows

LOSSES = (
    "S",
    "A",
    "E",
    "R",
    "rehearsal",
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


class Showing(NamedTuple):
    """What things are learned from."""

    windows: Windows
    likenesses: tuple[Tensor, Tensor]  # Of the windows' movers, and of their rivals.
    looks: Tensor  # For each label, 1 if it was taught by look.


class Batch(NamedTuple):
    glimpses: Glimpses
    start: Rehearsal | Glimpses | Baton  # Of the flow's leg in this step.
    levels: tuple[int, ...]
    showings: tuple[Showing, ...]  # One or none.
    weights: Tensor  # λ_A, λ_E and λ_R.
    stride: Stride


class Findings(NamedTuple):
    """What a showing leaves behind."""

    kinds: grouping.Kinds
    means: Tensor  # Each mover's features.


class Verdict(NamedTuple):
    losses: Tensor  # LOSSES
    findings: list[Findings]
    baton: Baton


def forecast_error(
    network: Network, pictures: Pictures, evidence: Tensor, features: Tensor, after: Tensor, pace: Tensor
) -> Tensor:
    """R. Pixels whose source lies outside the crop cannot be foreseen, and count little."""
    forecast = render(pictures, network.predictor(evidence, features), pace)
    framed = repeat(in_frame(evidence[:, :2] * (pace / 4)), 4)
    measure = (0.2 + 0.8 * framed) * (pace > 0)
    return 10 * objective.prediction_error(forecast, after, measure)


def glimpse_losses(network: Network, glimpses: Glimpses) -> dict[str, Tensor]:
    _, now, aligned, backdrop, after = (glimpses.pictures / 255).unbind(1)
    features, until = network.encoder.first_group(now), glimpses.pace[:, 1, None, None, None]
    pictures, evidence = Pictures(now, aligned, backdrop), glimpses.evidence.float()
    gap, next_gap = glimpses.gaps.float().split([3, 2], 1)
    return {
        "R": forecast_error(network, pictures, evidence, features, after, until),
        "inertia": inertia_error(network.inertia, gap, next_gap, (until > 0).float()),
    }


def thing_losses(network: Network, showing: Showing) -> tuple[dict[str, Tensor], Findings]:
    windows, likenesses, looks = showing
    movers, known = windows.movers / 255, windows.known / 255
    features = network.appearance((windows.pictures * (windows.light / 255)).clamp(max=1))
    groups = grouping.group(features, movers, likenesses[0])
    means, things = groups.means.flatten(0, 1), grouping.singled_out(groups, movers).flatten()
    kinds = grouping.Kinds(*network.meanings.buffers())
    parts, kinds = grouping.assign_parts(means, things, windows.moving.flatten(), kinds)
    # These fields are pointwise, so a quarter of the cells teach them as well as all.
    meaning, history = network.meanings(features[_SPARSE]), windows.history[_SPARSE] / 255
    witnessed = known[_SPARSE] * (1.1 - meaning.parts[:, :1]) * windows.witnessed
    losses = {
        "separation": grouping.separation(groups, movers, windows.moving, known),
        "identity": 0.3 * grouping.identity(groups, *likenesses),
        "parts": 0.1 * parts,
        "affordance": affordance.affordance_implication(meaning.affordance, meaning.parts, history, witnessed),
        "roles": affordance.role_implication(meaning.roles, meaning.parts, history, witnessed),
    }
    if len(looks):
        rows = network.read_out[0][: len(looks)]
        losses["labels"] = 2 * label_error(rows, looks, features, movers, windows.names, known)
    if windows.travel is not None:
        # With nothing moving there is nothing to oppose A and E, so such a view teaches the features nothing.
        (now, before), eventful, measure = features.split(1), movers.amax(), in_frame(windows.travel) * known[:1]
        losses["A"] = eventful * 0.5 * objective.conjugation(now, before.detach(), windows.travel, measure)
        losses["E"] = eventful * 0.1 * objective.roughness(now)
        steadiness = affordance.affordance_conjugation(meaning, windows.travel[_SPARSE] / 2, measure[_SPARSE])
        losses["affordance"] = losses["affordance"] + 0.1 * steadiness
    return losses, Findings(kinds, groups.means.detach())


def _tally(terms: list[Terms], weights: Tensor) -> tuple[Tensor, Tensor]:
    """The sum to minimise, which is S and the terms that repair and extend it, and each of LOSSES."""
    zero = weights.new_zeros(())
    losses = {name: reduce(torch.add, [term[name] for term in terms if name in term] or [zero]) for name in LOSSES}
    losses["S"] = objective.total(losses["A"], losses["E"], losses["R"], weights)
    minimised = [value for name, value in losses.items() if name not in ("A", "E", "R") and value is not zero]
    return reduce(torch.add, minimised), torch.stack(list(losses.values())).detach()


def judge_flow(
    network: Network, start: Rehearsal | Glimpses | Baton, levels: tuple[int, ...], weights: Tensor
) -> tuple[Tensor, Tensor, Baton]:
    terms, baton = run_leg(network, start, levels)
    return *_tally(terms, weights), baton


def judge_forecast(network: Network, glimpses: Glimpses, weights: Tensor) -> tuple[Tensor, Tensor]:
    return _tally([glimpse_losses(network, glimpses)], weights)


def judge_things(network: Network, showing: Showing, weights: Tensor) -> tuple[Tensor, Tensor, Findings]:
    terms, findings = thing_losses(network, showing)
    return *_tally([terms], weights), findings


def judge(engine: Engine, network: Network, batch: Batch) -> tuple[Tensor, Verdict]:
    """The step's loss, in parts that need nothing of one another."""
    flow = engine.forward(judge_flow, network, batch.start, batch.levels, batch.weights)
    forecast = engine.forward(judge_forecast, network, batch.glimpses, batch.weights)
    shown = [engine.forward(judge_things, network, showing, batch.weights) for showing in batch.showings]
    engine.join()
    loss, losses = (
        reduce(torch.add, values) for values in zip(*(x[:2] for x in (flow, forecast, *shown)), strict=True)
    )
    return loss, Verdict(losses, [findings for *_, findings in shown], flow[2])
