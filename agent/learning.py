"""The losses of one step. A pure function of tensors, with no host synchronisation and fixed shapes."""

from typing import NamedTuple

import torch
from torch import Tensor

from . import affordance, grouping, objective
from .catalogue import GROUP_STRIDES
from .encoder import to_tone
from .glimpses import Glimpses
from .known_motion import known_motion_error
from .network import Network
from .operators import in_frame, shrink, weighted_mean
from .predictor import Pictures, render
from .read_out import label_error
from .rehearsal import Rehearsal, perform
from .views import View

LOSSES = ("S", "A", "E", "R", "rehearsal", "separation", "scale", "parts", "affordance", "roles", "labels")


class Batch(NamedTuple):
    glimpses: Glimpses
    rehearsal: Rehearsal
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
    """R over the pixels whose source lies inside the crop."""
    forecast = render(pictures, network.predictor(evidence, features), pace)
    measure = torch.nn.functional.interpolate(in_frame(evidence[:, :2] * (pace / 4)), scale_factor=4) * (
        pace > 0
    )
    return 10 * objective.prediction_error(forecast, after, measure)


def motion_losses(network: Network, glimpses: Glimpses, rehearsal: Rehearsal) -> dict[str, Tensor]:
    """The forecast learns from every glimpse; the flow from the first one and from the rehearsal."""
    before, now, aligned, backdrop, after = (glimpses.pictures / 255).unbind(1)
    since, until = glimpses.pace[:, :, None, None, None].unbind(1)
    later, earlier, truth = perform(rehearsal)
    # Rows 0 and 1 are the earlier frames of the two pairs, and rows 2 and 3 their later frames.
    encoding = network.encoder(torch.cat([earlier, before[:1], later, now]))
    motion = network.velocities(encoding.rows(slice(2, 4)), encoding.rows(slice(0, 2)))
    real, past, present = motion.rows(slice(1, 2)), encoding.rows(slice(1, 2)), encoding.rows(slice(3, 4))

    follows, onward = (since[:1] > 0).float(), until[:1] / since[:1].clamp(min=0.1)
    colour, seen = objective.colour_conjugation(
        present.tone, past.tone, to_tone(after[:1]), real.flow, real.flow * onward
    )
    framed = in_frame(real.flow.detach()) * follows
    conjugacy, regularity, scale = weighted_mean(colour, framed), [], []
    for k, (stride, velocity) in enumerate(zip(GROUP_STRIDES, real.groups, strict=True)):
        measure = shrink(seen * framed, stride)
        conjugacy = conjugacy + 0.1 * objective.group_conjugation(
            present.groups[k], past.groups[k], velocity, measure
        )
        regularity.append(objective.regularity(velocity * stride, present.groups[k]) * (0.4 / stride))
        scale.append(objective.scale_floor(encoding.groups[k]))

    features, pictures = encoding.groups[0][3:], Pictures(now, aligned, backdrop)
    return {
        "A": conjugacy,
        "E": torch.stack(regularity).sum() * follows.sum(),
        "R": forecast_error(network, pictures, glimpses.evidence.float(), features, after, until),
        "rehearsal": known_motion_error(motion.rows(slice(0, 1)), truth),
        "scale": 0.1 * torch.stack(scale).sum(),
    }


def thing_losses(network: Network, view: View, looks: Tensor) -> Verdict:
    now, before = (view.pictures * view.light / 255).clamp(max=1).split(1)
    movers, known, history = view.movers / 255, view.known / 255, view.history / 255
    features = network.appearance(now)
    meaning = network.meanings(features)
    with torch.no_grad():
        past_features = network.appearance(before)
        past_meaning = network.meanings(past_features)

    # With nothing moving there is nothing to oppose conjugation, so such a view teaches the features nothing.
    eventful, measure = movers.amax(), in_frame(view.travel) * known
    state = network.meanings.prototypes, network.meanings.usage
    parts, prototypes, usage = grouping.assign_parts(grouping.pool(features, movers), *state)
    on_things = known * (1.1 - meaning.parts[:, :1])
    # A clicked frame comes without its history, and must not teach that its things were left alone.
    witnessed = on_things * view.witnessed
    rows = network.read_out[0][: len(looks)]
    losses = {
        "A": eventful * 0.5 * objective.conjugation(features, past_features, view.travel, measure),
        "E": eventful * 0.1 * objective.roughness(features),
        "separation": grouping.separation(features, movers, known),
        "parts": 0.1 * parts,
        "affordance": affordance.affordance_implication(meaning.affordance, meaning.parts, history, witnessed)
        + 0.1 * affordance.affordance_conjugation(meaning, past_meaning, view.travel, measure),
        "roles": affordance.role_implication(meaning.roles, meaning.parts, history, witnessed),
        "labels": label_error(rows, looks, features, movers, view.names, known),
    }
    return Verdict(losses, prototypes, usage)


def judge(network: Network, batch: Batch) -> tuple[Tensor, Verdict]:
    """The sum to minimise, which is S and the terms that repair and extend it, and each term by name."""
    verdict = thing_losses(network, batch.view, batch.looks)
    losses = motion_losses(network, batch.glimpses, batch.rehearsal)
    losses |= {
        name: losses[name] + value if name in losses else value for name, value in verdict.losses.items()
    }
    losses["S"] = objective.total(losses["A"], losses["E"], losses["R"], batch.weights)
    loss = torch.stack([value for name, value in losses.items() if name not in ("A", "E", "R")]).sum()
    return loss, verdict._replace(losses=losses)
