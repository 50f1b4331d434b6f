"""What each term of the objective, and each repair to it, is worth.

An agent with random weights learns from the table-top scene with one thing changed, and is then scored frozen on
the frames that follow. The changes are patches made here, so that the product carries no switch for them.

EPE         of `flow` on moving things
gain        of `prediction` over copying the last frame, in dB
spread      the standard deviation of feature group 1
rank        of `features`
grouping    AUROC with which the cosine of `features` tells two cells of one thing from that thing and elsewhere
contrast    the largest `affordance` channel on things that touched others, less that on the rest of the picture
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from itertools import islice
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from torch import Tensor

from ownflow.agent import Tuning
from ownflow.agent.losses.affordance import affordance_conjugation
from ownflow.agent.losses.conjugation import colour_conjugation, conjugation
from ownflow.agent.models.appearance import Meaning
from ownflow.agent.ops import weighted_mean
from ownflow.agent.ops.conjugation import material_derivative
from ownflow.agent.scenes import Shot, Tabletop
from ownflow.app.baselines import psnr, squared_error

from .controls import at_pixels
from .harness import Maker, Options, Table, maker
from .scores import auroc

_SIZE = (192, 144)


def _nothing(*arguments: Any) -> Tensor:
    return arguments[-1].new_zeros(())


def _one_neighbour(now: Tensor, before: Tensor, _: Tensor, flow: Tensor, __: Tensor) -> Tensor:
    return colour_conjugation(now, before, before, flow, -flow)


def _printed_24(affordance: Tensor, kinds: Tensor, _: Tensor, measure: Tensor) -> Tensor:
    return weighted_mean(((1 - affordance[:, 1:]) * kinds).sum(1, keepdim=True), measure)


def _printed_17(pair: Meaning, velocity: Tensor, measure: Tensor) -> Tensor:
    """For every j: with the background's velocity taken away, and with the part's own, which leaves none.

    The windows' offset is the commonest velocity, and stands for rest.
    """
    rest = velocity.flatten(2).median(2).values[..., None, None].expand_as(velocity)
    return affordance_conjugation(pair, velocity, measure) + affordance_conjugation(pair, rest, measure)


def _newest(memory: Any, recent_share: float) -> Any:
    return memory._recent[-1]


REPAIRS: dict[str, dict[str, Callable[..., Any] | int]] = {
    "warping": {"losses.conjugation.transport_residual": material_derivative},
    "occlusion": {"training.flow_levels.colour_conjugation": _one_neighbour},
    "scale": {"training.flow_levels.group_conjugation": conjugation, "training.flow_levels.scale_floor": _nothing},
    "separation": {"training.objective.separation": _nothing, "training.objective.identity": _nothing},
    "identity": {"training.objective.identity": _nothing},
    "shifts": {"replay.views.SHIFT": 0},
    "augmentation": {"training.schedule.REAL_EVERY": 1},
    "replay": {"replay.buffer.ReplayBuffer.draw": _newest},
    "own-velocity": {"training.objective.affordance_conjugation": _printed_17},
    "charge": {"training.objective.affordance_implication": _printed_24},
}
VARIANTS: dict[str, tuple[Tuning, Mapping[str, Any]]] = {
    "whole": (Tuning(), {}),
    "no-A": (Tuning(lambda_a=0), {}),
    "no-E": (Tuning(lambda_e=0), {}),
    "no-R": (Tuning(lambda_r=0), {}),
    **{f"no-{name}": (Tuning(), patches) for name, patches in REPAIRS.items()},
    "no-repairs": (Tuning(), {name: value for patches in REPAIRS.values() for name, value in patches.items()}),
}


def _grouping(features: np.ndarray, shot: Shot, rng: np.random.Generator) -> float:
    scores = []
    for thing in np.unique(shot.masks)[1:]:
        anchors, same, other = (rng.choice(features[(shot.masks == thing) == side], 60) for side in (True, True, False))
        scores.append(auroc((anchors * same).sum(axis=1), (anchors * other).sum(axis=1)))
    return float(np.mean(scores))


def outcome(make: Maker, variant: str, seed: int, frames: int) -> dict[str, float]:
    (tuning, patches), scene, touched = VARIANTS[variant], Tabletop(_SIZE, seed), set()
    agent = make(pretrained=False, seed=seed, tuning=tuning)
    with ExitStack() as stack:
        for name, value in patches.items():
            stack.enter_context(patch(f"ownflow.agent.{name}", value))
        for shot in islice(scene, frames):
            fields = agent.step(shot.frame)
            touched |= {thing for contact in shot.contacts for thing in contact}

    found: dict[str, list[float]] = defaultdict(list)
    rng = np.random.default_rng(seed)
    for shot in islice(scene, max(frames // 6, 2)):
        last, fields = fields, agent.step(shot.frame, learn=False)
        found["errors"] += np.linalg.norm(fields["flow"] - shot.flow, axis=-1)[shot.flow.any(axis=-1)].tolist()
        found["forecast"].append(squared_error(last["prediction"], shot.frame))
        found["copy"].append(squared_error(last["frame"], shot.frame))
    affordance, busy = at_pixels(fields["affordance"], shot).max(axis=-1), np.isin(shot.masks, list(touched))
    return {
        "EPE": float(np.mean(found["errors"])),
        "gain": psnr(float(np.mean(found["forecast"]))) - psnr(float(np.mean(found["copy"]))),
        "spread": float(torch.tensor(fields["features.1"]).std((0, 1)).mean()),
        "rank": agent.gauges()["health"]["feature_rank"],
        "grouping": _grouping(at_pixels(fields["features"], shot), shot, rng),
        "contrast": float(affordance[busy].mean() - affordance[~busy].mean()) if busy.any() else np.nan,
    }


def main() -> None:
    options = Options(__doc__)
    options.subset("--variants", VARIANTS)
    options.seeds(1)
    options.count("--frames", 500, "of learning")
    args = options.parse_args()
    table = Table("Ablation")
    for variant in args.variants:
        for seed in args.seeds:
            table.add(f"seed {seed}", outcome(maker(args.device), variant, seed, args.frames), variant)
    table.means()


if __name__ == "__main__":
    main()
