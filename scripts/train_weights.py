"""Trains the start weights from generated scenes alone: `python -m scripts.train_weights WORK_FOLDER`.

It takes an estimated four hours on two cores, and resumes from the folder after an interruption.
"""

import argparse
from pathlib import Path

import torch
from safetensors.torch import save

from ownflow.agent import pick_device
from ownflow.agent.models.network import Network

from .training import appearance, forecast, motion
from .training.loop import Stage, fit

MATURITY = 4_000_000  # In live steps. It sets how gently the flow goes on learning.
STAGES = {
    "motion": Stage(("encoder", "velocities"), motion.examples, motion.loss, 50_000, 2e-3, 6, 2, motion.vary),
    "appearance": Stage(("appearance",), appearance.examples, appearance.loss, 4000, 2e-3, 2, 1),
    "forecast": Stage(("predictor",), forecast.examples, forecast.loss, 18_000, 3e-3, 8, 1),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="a folder for each stage's progress")
    parser.add_argument("--out", type=Path, default=Path(__file__).parents[1] / "agent" / "start.safetensors")
    parser.add_argument("--device", default="auto")
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(0)
    torch.backends.cudnn.benchmark = True

    network, weights = Network(seed=0).to(pick_device(args.device)), {"maturity": torch.tensor(MATURITY)}
    for name, stage in STAGES.items():
        weights |= {key: x.half() for key, x in fit(network, stage, args.work / f"{name}.safetensors").items()}
    args.out.write_bytes(save(weights))


if __name__ == "__main__":
    main()
