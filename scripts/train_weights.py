"""Trains the shipped weights from generated scenes alone: `python -m scripts.train_weights WORK_FOLDER`.

It resumes from the folder after an interruption.
"""

import argparse
from pathlib import Path

import torch
from safetensors.torch import save_file

from ownflow.agent import pick_device
from ownflow.agent.models.confidence import WEIGHTS_FILE, Confidence
from ownflow.agent.models.network import Network

from .training import appearance, confidence, forecast, motion
from .training.loop import Stage, fit

MATURITY = 4_000_000  # In live steps. It sets how gently the flow goes on learning.
STAGES = {
    "motion": Stage(("encoder", "velocities"), motion.examples, motion.loss, 14_000, 3e-3, 24, 10, motion.vary),
    "forecast": Stage(("predictor",), forecast.examples, forecast.loss, 8000, 4e-3, 32, 2),
    "confidence": Stage(("confidence",), confidence.examples, confidence.loss, 1500, 5e-3, 12, 4),
    "appearance": Stage(("appearance",), appearance.examples, appearance.loss, 4000, 2e-3, 2, 1),
}


def untrained() -> Network:
    """With the network of `confidence`, which is trained like the others but belongs to no agent."""
    network = Network(seed=0)
    network.add_module("confidence", Confidence())
    return network


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="a folder for each stage's progress")
    parser.add_argument("--out", type=Path, default=Path(__file__).parents[1] / "agent", help="the weights' folder")
    parser.add_argument("--stages", nargs="+", choices=STAGES, default=list(STAGES), help="the others stay as shipped")
    parser.add_argument("--length", type=float, default=1.0, help="a factor on each stage's steps")
    parser.add_argument("--device", default="auto")
    args = parser.parse_args()
    for folder in (args.work, args.out):
        folder.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(0)
    torch.backends.cudnn.benchmark = torch.backends.cuda.matmul.allow_tf32 = True

    network, shipped = untrained().to(pick_device(args.device)), Network()
    shipped.load_start_weights()
    weights: dict[str, torch.Tensor] = {}
    for name, stage in STAGES.items():
        if name in args.stages:
            steps = max(round(stage.steps * args.length), 1)
            weights |= fit(network, stage._replace(steps=steps), args.work / f"{name}.safetensors")
        else:
            kept = {key: x for key, x in shipped.state_dict().items() if key.partition(".")[0] in stage.modules}
            network.load_state_dict(kept, strict=False)
            weights |= kept
    halves = {key: x.half().contiguous() for key, x in weights.items()}
    apart = {key.removeprefix("confidence."): halves.pop(key) for key in weights if key.startswith("confidence.")}
    save_file(halves | {"maturity": torch.tensor(MATURITY)}, args.out / "start.safetensors")
    if apart:
        save_file(apart, args.out / WEIGHTS_FILE)


if __name__ == "__main__":
    main()
