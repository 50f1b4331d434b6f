"""The losses of one step. A pure function of tensors, with no host synchronisation and fixed shapes."""

from typing import NamedTuple

import torch
from torch import Tensor

from . import affordance, grouping, objective
from .camera import fit_affine
from .catalogue import GROUP_STRIDES
from .encoder import Encoding, to_tone
from .glimpses import Glimpses
from .known_motion import known_motion_error
from .network import Network
from .operators import in_frame, shrink, weighted_mean
from .predictor import CAMERA_GAP, Pictures, render
from .read_out import label_error
from .rehearsal import Rehearsal, perform
from .velocity import Motion
from .views import View

LOSSES = ("S", "A", "E", "R", "rehearsal", "separation", "scale", "parts", "affordance", "roles", "labels")
_PAIR_WEIGHT = 0.1  # Against a rehearsal. Real pairs cannot show the truth, and at full weight they spoil good flow.


class Batch(NamedTuple):
    glimpses: Glimpses
    rehearsal: Rehearsal | None  # The flow learns from this, or without it from the first glimpse.
    view: View
    looks: Tensor  # For each label, 1 if it was taught by look.
    weights: Tensor  # λ_A, λ_E and λ_R.


class Verdict(NamedTuple):
    losses: dict[str, Tensor]
    prototypes: Tensor
    usage: Tensor


def forecast_error(
    network: Network, pictures: Pictures, evidence: Tensor, features: Tensor, after: Tensor, pace: Tensor
) -> Tensor:
    """R. Pixels whose source lies outside the crop cannot be foreseen, and count little."""
    forecast = render(pictures, network.predictor(evidence, features), pace)
    framed = torch.nn.functional.interpolate(in_frame(evidence[:, :2] * (pace / 4)), scale_factor=4)
    measure = (0.2 + 0.8 * framed) * (pace > 0)
    return 10 * objective.prediction_error(forecast, after, measure)


def forecast_loss(network: Network, glimpses: Glimpses) -> Tensor:
    _, now, aligned, backdrop, after = (glimpses.pictures / 255).unbind(1)
    features, until = network.encoder.first_group(now), glimpses.pace[:, 1, None, None, None]
    return forecast_error(network, Pictures(now, aligned, backdrop), glimpses.evidence.float(), features, after, until)


def _estimate(network: Network, before: Tensor, now: Tensor, camera: Tensor) -> tuple[Encoding, Encoding, Motion]:
    encoding = network.encoder(torch.cat([before, now]))
    past, present = encoding.rows(slice(0, 1)), encoding.rows(slice(1, 2))
    return past, present, network.velocities(present, past, camera)


def rehearsal_losses(network: Network, rehearsal: Rehearsal) -> dict[str, Tensor]:
    later, earlier, truth = perform(rehearsal)
    return {"rehearsal": known_motion_error(_estimate(network, earlier, later, rehearsal.camera)[2], truth)}


def pair_losses(network: Network, glimpses: Glimpses) -> dict[str, Tensor]:
    """A and E of the optical flow and of each group, on the first glimpse's real frames."""
    before, now, _, _, after = (glimpses.pictures[0] / 255).split(1)
    since, until = glimpses.pace[0]
    evidence = glimpses.evidence[:1].float()
    camera = (evidence[:, :2] + evidence[:, CAMERA_GAP]) * since
    past, present, motion = _estimate(network, before, now, fit_affine(camera, torch.ones_like(camera[:, :1]), (9,)))
    onward = motion.flow * (until / since.clamp(min=0.1))
    colour, seen = objective.colour_conjugation(present.tone, past.tone, to_tone(after), motion.flow, onward)
    framed = in_frame(motion.flow.detach()) * (since > 0)
    terms = []
    for stride, velocity, group, earlier in zip(GROUP_STRIDES, motion.groups, present.groups, past.groups, strict=True):
        conjugacy = objective.group_conjugation(group, earlier, velocity, shrink(seen * framed, stride))
        regularity = objective.regularity(velocity * stride, group) * (since > 0)
        terms.append(torch.stack([0.1 * conjugacy, 0.4 / stride * regularity, 0.1 * objective.scale_floor(group)]))
    conjugacy, regularity, scale = torch.stack(terms).sum(0) * _PAIR_WEIGHT
    return {"A": conjugacy + weighted_mean(colour, framed) * _PAIR_WEIGHT, "E": regularity, "scale": scale}


def thing_losses(network: Network, view: View, looks: Tensor, *, conjugate: bool = True) -> Verdict:
    """Without `conjugate`, the terms that need the earlier picture are left out."""
    now, before = (view.pictures * view.light / 255).clamp(max=1).split(1)
    movers, known, history = view.movers / 255, view.known / 255, view.history / 255
    features = network.appearance(now)
    meaning = network.meanings(features)
    means, things = grouping.pool(features, movers), grouping.singled_out(features.detach(), movers)
    parts, prototypes, usage = grouping.assign_parts(means, things, network.meanings.prototypes, network.meanings.usage)
    witnessed = known * (1.1 - meaning.parts[:, :1]) * view.witnessed
    rows = network.read_out[0][: len(looks)]
    losses = {
        "separation": grouping.separation(features, movers, known),
        "parts": 0.1 * parts,
        "affordance": affordance.affordance_implication(meaning.affordance, meaning.parts, history, witnessed),
        "roles": affordance.role_implication(meaning.roles, meaning.parts, history, witnessed),
    }
    if len(looks):
        losses["labels"] = 2 * label_error(rows, looks, features, movers, view.names, known)
    if conjugate:
        with torch.no_grad():
            past_features = network.appearance(before)
            past_meaning = network.meanings(past_features)
        # With nothing moving there is nothing to oppose these two, so such a view teaches the features nothing.
        eventful, measure = movers.amax(), in_frame(view.travel) * known
        losses["A"] = eventful * 0.5 * objective.conjugation(features, past_features, view.travel, measure)
        losses["E"] = eventful * 0.1 * objective.roughness(features)
        steadiness = affordance.affordance_conjugation(meaning, past_meaning, view.travel, measure)
        losses["affordance"] = losses["affordance"] + 0.1 * steadiness
    return Verdict(losses, prototypes, usage)


def judge(network: Network, batch: Batch) -> tuple[Tensor, Verdict]:
    """The sum to minimise, which is S and the terms that repair and extend it, and each term by name."""
    verdict = thing_losses(network, batch.view, batch.looks, conjugate=batch.rehearsal is None)
    if batch.rehearsal is None:
        losses = pair_losses(network, batch.glimpses)
    else:
        losses = rehearsal_losses(network, batch.rehearsal)
    zero = batch.weights.new_zeros(())
    losses = {name: losses.get(name, zero) + verdict.losses.get(name, zero) for name in LOSSES}
    losses["R"] = forecast_loss(network, batch.glimpses)
    losses["S"] = objective.total(losses["A"], losses["E"], losses["R"], batch.weights)
    loss = torch.stack([value for name, value in losses.items() if name not in ("A", "E", "R")]).sum()
    return loss, verdict._replace(losses=losses)
