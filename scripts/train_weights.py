"""Trains the start weights from generated scenes alone: `python -m scripts.train_weights WORK_FOLDER`.

It takes about three hours on one core, and resumes from the folder after an interruption.
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from safetensors.torch import save
from torch import Tensor, nn

from ownflow.agent.network import Network

from .training.appearance import appearance_loss
from .training.clips import Studio
from .training.forecast import forecast_loss
from .training.loop import fit
from .training.motion import motion_loss

MATURITY = 4e6  # In live steps. It sets how gently the flow goes on learning.


class Stage(NamedTuple):
    modules: tuple[str, ...]
    loss: Callable[[Network, Studio], Callable[[], Tensor]]
    steps: int
    rate: float
    cooling: float = 0.4
    harsh: float = 0


STAGES = {
    "motion": Stage(("encoder", "velocities"), motion_loss, 10_750, 2.5e-3, cooling=0),
    "appearance": Stage(("appearance",), appearance_loss, 4000, 2e-3),
    "polish": Stage(("encoder", "velocities"), partial(motion_loss, size=(208, 144), batch=3), 7000, 2e-3, 0.85, 0.3),
    "finish": Stage(("encoder", "velocities"), partial(motion_loss, size=(208, 144)), 12_000, 1.6e-3, 0.7, 0.2),
    "forecast": Stage(("predictor",), forecast_loss, 18_000, 3e-3, harsh=0.5),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="a folder for each stage's progress")
    parser.add_argument("--out", type=Path, default=Path(__file__).parents[1] / "agent" / "start.safetensors")
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    cv2.setNumThreads(1)

    network, weights = Network(seed=0), {"maturity": torch.tensor(MATURITY)}
    for seed, (name, stage) in enumerate(STAGES.items()):
        module = nn.ModuleDict({key: network.get_submodule(key) for key in stage.modules})
        studio = Studio(np.random.default_rng(seed), textures=300)
        studio.harsh = stage.harsh
        fit(
            module,
            stage.loss(network, studio),
            stage.steps,
            stage.rate,
            stage.cooling,
            args.work / f"{name}.safetensors",
        )
        weights |= {key: tensor.half().contiguous() for key, tensor in module.state_dict().items()}
    args.out.write_bytes(save(weights))


if __name__ == "__main__":
    main()
