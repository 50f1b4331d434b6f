"""The losses of one step. A pure function of tensors, with no host synchronisation and fixed shapes."""

from typing import Literal, NamedTuple

import torch
from torch import Tensor

from . import affordance, grouping, objective
from .camera import fit_affine
from .catalogue import GROUP_STRIDES
from .encoder import Encoding, to_tone
from .glimpses import Glimpses
from .known_motion import coarse_error, fine_error
from .network import Network
from .operators import in_frame, repeat, shrink, weighted_mean
from .predictor import CAMERA_GAP, Pictures, render
from .read_out import label_error
from .rehearsal import Rehearsals, perform
from .velocity import Coarse, Fine
from .views import Windows

LOSSES = ("S", "A", "E", "R", "rehearsal", "separation", "identity", "scale", "parts", "affordance", "roles", "labels")
_SPARSE = (..., slice(None, None, 2), slice(None, None, 2))
_PAIR_WEIGHT = 0.1  # Against a rehearsal. Real pairs cannot show the truth, and at full weight they spoil good flow.


Levels = Literal["coarse", "fine", "all"]  # No gradient passes between the two halves, so they can take turns.


class Batch(NamedTuple):
    glimpses: Glimpses
    rehearsals: Rehearsals | None  # The flow learns from these, or without them from the first glimpse.
    levels: Levels
    windows: Windows
    likenesses: tuple[Tensor, Tensor]  # Of the windows' movers, and of their rivals.
    looks: Tensor  # For each label, 1 if it was taught by look.
    weights: Tensor  # λ_A, λ_E and λ_R.


class Verdict(NamedTuple):
    losses: dict[str, Tensor]
    kinds: grouping.Kinds
    means: Tensor  # Each mover's features.


def forecast_error(
    network: Network, pictures: Pictures, evidence: Tensor, features: Tensor, after: Tensor, pace: Tensor
) -> Tensor:
    """R. Pixels whose source lies outside the crop cannot be foreseen, and count little."""
    forecast = render(pictures, network.predictor(evidence, features), pace)
    framed = repeat(in_frame(evidence[:, :2] * (pace / 4)), 4)
    measure = (0.2 + 0.8 * framed) * (pace > 0)
    return 10 * objective.prediction_error(forecast, after, measure)


def forecast_loss(network: Network, glimpses: Glimpses) -> Tensor:
    _, now, aligned, backdrop, after = (glimpses.pictures / 255).unbind(1)
    features, until = network.encoder.first_group(now), glimpses.pace[:, 1, None, None, None]
    return forecast_error(network, Pictures(now, aligned, backdrop), glimpses.evidence.float(), features, after, until)


def _estimate(
    network: Network, before: Tensor, now: Tensor, camera: Tensor, levels: Levels
) -> tuple[Encoding, Encoding, Coarse | None, Fine | None]:
    """Both encodings, and the velocities that are to learn."""
    encoding = network.encoder(torch.cat([before, now]))
    past, present = encoding.rows(slice(len(now))), encoding.rows(slice(len(now), None))
    with torch.set_grad_enabled(levels != "fine"):
        coarse = network.velocities.coarse(present, past)
    fine = None if levels == "coarse" else network.velocities.fine(present, past, coarse.r8, camera)
    return past, present, None if levels == "fine" else coarse, fine


def rehearsal_losses(network: Network, rehearsals: Rehearsals, levels: Levels) -> dict[str, Tensor]:
    later, earlier, truth = perform(rehearsals)
    *_, coarse, fine = _estimate(network, earlier, later, rehearsals.camera, levels)
    errors = [*([coarse_error(coarse, truth)] if coarse else []), *([fine_error(fine, truth)] if fine else [])]
    return {"rehearsal": torch.stack(errors).sum()}


def pair_losses(network: Network, glimpses: Glimpses, levels: Levels) -> dict[str, Tensor]:
    """A and E of the optical flow and of each group, on the first glimpse's real frames."""
    before, now, _, _, after = (glimpses.pictures[0] / 255).split(1)
    since, until = glimpses.pace[0]
    evidence = glimpses.evidence[:1].float()
    camera = (evidence[:, :2] + evidence[:, CAMERA_GAP]) * since
    camera = fit_affine(camera, torch.ones_like(camera[:, :1]), (9,))
    past, present, coarse, fine = _estimate(network, before, now, camera, levels)
    velocities = {1: coarse.r8.velocity, 2: coarse.m16.velocity} if coarse else {}
    seen, colour = torch.ones_like(now[:, :1]), now.new_zeros(())
    if fine:
        velocities[0], onward = fine.r4.velocity, fine.flow * (until / since.clamp(min=0.1))
        error, seen = objective.colour_conjugation(*map(to_tone, (now, before, after)), fine.flow, onward)
        colour = weighted_mean(error, in_frame(fine.flow.detach()) * (since > 0))
    terms = []
    for k, velocity in velocities.items():
        stride, group = GROUP_STRIDES[k], present.groups[k]
        measure = shrink(seen, stride) * in_frame(velocity.detach()) * (since > 0)
        conjugacy = objective.group_conjugation(group, past.groups[k], velocity, measure)
        regularity = objective.regularity(velocity * stride, group) * (since > 0)
        terms.append(torch.stack([0.1 * conjugacy, 0.4 / stride * regularity, 0.1 * objective.scale_floor(group)]))
    conjugacy, regularity, scale = torch.stack(terms).sum(0) * _PAIR_WEIGHT
    return {"A": conjugacy + colour * _PAIR_WEIGHT, "E": regularity, "scale": scale}


def thing_losses(network: Network, windows: Windows, likenesses: tuple[Tensor, Tensor], looks: Tensor) -> Verdict:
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
    return Verdict(losses, kinds, groups.means.detach())


def judge(network: Network, batch: Batch) -> tuple[Tensor, Verdict]:
    """The sum to minimise, which is S and the terms that repair and extend it, and each term by name."""
    verdict = thing_losses(network, batch.windows, batch.likenesses, batch.looks)
    if batch.rehearsals is None:
        losses = pair_losses(network, batch.glimpses, batch.levels)
    else:
        losses = rehearsal_losses(network, batch.rehearsals, batch.levels)
    zero = batch.weights.new_zeros(())
    losses = {name: losses.get(name, zero) + verdict.losses.get(name, zero) for name in LOSSES}
    losses["R"] = forecast_loss(network, batch.glimpses)
    losses["S"] = objective.total(losses["A"], losses["E"], losses["R"], batch.weights)
    loss = torch.stack([value for name, value in losses.items() if name not in ("A", "E", "R")]).sum()
    return loss, verdict._replace(losses=losses)
