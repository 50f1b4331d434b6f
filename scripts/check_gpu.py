"""Compares a GPU's fields with the CPU's, then prints its steps a second: `python scripts/check_gpu.py`.

It runs from a checkout with torch, NumPy and safetensors alone. Nothing has to be installed.
"""

import argparse
import sys
import time
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

packages = TemporaryDirectory()
Path(packages.name, "ownflow").symlink_to(Path(__file__).resolve().parents[1])
sys.path.insert(0, packages.name)

from ownflow.agent import Agent, pick_device  # noqa: E402
from ownflow.agent.runtime.devices import engine_for  # noqa: E402
from ownflow.agent.scenes import Cutouts  # noqa: E402

WARM_UP = 15
STEP_FIELDS = ("flow", "features", "affordance", "prediction")
# The largest mean absolute difference, in each field's own unit.
TOLERANCES = {"flow": 0.03, "features": 0.02, "affordance": 0.02, "prediction": 0.5, "surprise": 0.02}


def agrees(device: str, size: tuple[int, int], frames: int) -> bool:
    """Learns on the device, moves the result to the CPU through a checkpoint, and runs both on the same frames."""
    agent, reference, shots = Agent(device), Agent("cpu"), Cutouts(size)
    for shot in islice(shots, frames):
        agent.step(shot.frame)
        reference.step(shot.frame)
    ours, theirs = agent.gauges(), reference.gauges()
    gaps = {
        f"loss {name}": (abs(ours["losses"][name] / theirs["losses"][name] - 1), 0.3) for name in ("R", "augmentation")
    }
    gaps["skipped steps"] = ours["health"]["skipped_steps"], 0
    twin = Agent.restore(agent.checkpoint(), "cpu")
    agent.cut()
    for shot in islice(shots, 4):
        fields, expected = (each.step(shot.frame, learn=False) for each in (agent, twin))
    for name, tolerance in TOLERANCES.items():
        gaps[name] = float(np.abs(fields[name].astype(float) - expected[name]).mean()), tolerance
    for name, (gap, tolerance) in gaps.items():
        print(f"{name}: differs from the CPU by {gap:.4f}, allowed {tolerance}")
    return all(gap <= tolerance for gap, tolerance in gaps.values())


def print_rates(device: str, size: tuple[int, int], frames: int) -> None:
    engine, pictures = engine_for(pick_device(device)), [shot.frame for shot in islice(Cutouts(size), 20)]
    agent, there_and_back = Agent(device, engine=engine), cycle(pictures + pictures[-2:0:-1])

    def rate() -> float:
        times = []
        for picture in islice(there_and_back, WARM_UP + frames):  # The first steps capture the graphs.
            fields = agent.step(picture)
            for name in STEP_FIELDS:
                fields[name]
            times.append(time.perf_counter())
        return frames / (times[-1] - times[WARM_UP - 1])

    print(f"{size[0]}×{size[1]}: {rate():.1f} steps a second", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--frames", type=int, default=200)
    parser.add_argument("--sizes", nargs="+", default=["640x480", "1920x1080"], metavar="WxH")
    args = parser.parse_args()
    sizes = [(int(width), int(height)) for width, height in (size.split("x") for size in args.sizes)]
    try:
        same = agrees(args.device, sizes[0], min(args.frames, 30))
    except ValueError as error:
        sys.exit(str(error))
    for size in sizes:
        print_rates(args.device, size, args.frames)
    sys.exit(0 if same else f"{args.device} does not agree with the CPU")


if __name__ == "__main__":
    main()
