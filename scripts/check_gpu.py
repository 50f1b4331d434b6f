"""Checks a GPU against the CPU and through an agent's whole life, then times it: `python scripts/check_gpu.py`.

It runs from a checkout with the learner's own libraries alone. The package need not be installed.
Each check has a process of its own, since a fault on a GPU spoils whatever its process does next.
"""

import argparse
import gc
import multiprocessing
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

packages = TemporaryDirectory()
Path(packages.name, "ownflow").symlink_to(Path(__file__).resolve().parents[1])
sys.path.insert(0, packages.name)

from ownflow.agent import Agent, pick_device  # noqa: E402
from ownflow.agent.pretrained import Folder  # noqa: E402
from ownflow.agent.scenes import Cutouts  # noqa: E402

STEP_FIELDS = ("flow", "features", "affordance", "prediction", "instances")
# The largest mean absolute difference, in each field's own unit.
TOLERANCES = {"flow": 0.03, "features": 0.02, "affordance": 0.02, "prediction": 0.5, "surprise": 0.02}

LEARNING_TOLERANCE = 0.3  # Of a loss, as a share. Rounding changes which crops are drawn, so two runs drift apart.


def agrees(device: str, models: Folder, size: tuple[int, int], frames: int) -> bool:
    """Learns on the device, moves the result to the CPU through a checkpoint, and runs both on the same frames."""
    agent, reference, shots = Agent(device, models=models), Agent("cpu", models=models), Cutouts(size)
    for shot in islice(shots, frames):
        agent.step(shot.frame)
        reference.step(shot.frame)
    ours, theirs = agent.gauges(), reference.gauges()
    gaps = {
        f"loss {name}": (abs(ours["losses"][name] / theirs["losses"][name] - 1), LEARNING_TOLERANCE)
        for name in ("R", "augmentation")
    }
    gaps["skipped steps"] = ours["health"]["skipped_steps"], 0
    twin = Agent.restore(agent.checkpoint(), "cpu", models=models)
    agent.cut()
    for shot in islice(shots, 4):
        fields, expected = (each.step(shot.frame, learn=False) for each in (agent, twin))
    for name, tolerance in TOLERANCES.items():
        gaps[name] = float(np.abs(fields[name].astype(float) - expected[name]).mean()), tolerance
    for name, (gap, tolerance) in gaps.items():
        print(f"{name}: differs from the CPU by {gap:.4f}, allowed {tolerance}")
    return all(gap <= tolerance for gap, tolerance in gaps.values())


def survives(device: str, models: Folder, size: tuple[int, int], frames: int) -> bool:
    """Does what makes a server drop and record graphs, while another thread reads each frame's fields."""
    faults = []

    def watch(what: str, agent: Agent, shots: Cutouts, count: int) -> None:
        with ThreadPoolExecutor(1) as reader:
            checks = [
                reader.submit(lambda fields: all(np.isfinite(x).all() for x in fields.values()), agent.step(shot.frame))
                for shot in islice(shots, count)
            ]
        if not all(check.result() for check in checks) or agent.gauges()["health"]["skipped_steps"]:
            faults.append(what)
        print(f"{what}: {'some values are not finite' if what in faults else 'sound'}.", *agent.notices, flush=True)

    agent, shots, few = Agent(device, models=models), Cutouts(size), min(frames, 20)
    watch("learning", agent, shots, few)
    agent.teach("thing", size[0] / 2, size[1] / 2)
    watch("after a click", agent, shots, frames)  # By default past the end of the attention to it.
    watch("at another size", agent, Cutouts((size[0] + 24, size[1] + 8)), few)
    watch("at the first size again", agent, shots, few)
    with TemporaryDirectory() as folder:
        agent.save(path := Path(folder, "agent.safetensors"))
        agent = Agent(device, models=models)
        gc.collect()
        watch("after a reset", agent, shots, few)
        loaded = Agent.load(path, device, models=models)
    watch("from a checkpoint", loaded, shots, few)
    watch("beside another agent", agent, shots, few)
    watch("from random weights", Agent(device, pretrained=False), shots, few)
    return not faults and loaded.labels == ["background", "thing"]


def rate(agent: Agent, pictures: list[np.ndarray], frames: int, warm_up: int) -> float:
    times = []
    for picture in islice(cycle(pictures + pictures[-2:0:-1]), warm_up + frames):
        fields = agent.step(picture)
        for name in STEP_FIELDS:
            fields[name]
        times.append(time.perf_counter())
    return frames / (times[-1] - times[warm_up - 1])


def speed(device: str, models: Folder, size: tuple[int, int], frames: int, warm_up: int) -> bool:
    pictures = [shot.frame for shot in islice(Cutouts(size), min(frames, 20))]
    fast, plain = (rate(Agent(device, plain=way, models=models), pictures, frames, warm_up) for way in (False, True))
    card = torch.cuda.get_device_name(device) if pick_device(device).type == "cuda" else device
    print(f"{size[0]}×{size[1]} on {card}: {fast:.1f} steps a second, and {plain:.1f} the plain way")
    return True


def _exit_with(check: Callable[[], bool], device: str) -> None:
    try:
        pick_device(device)
    except ValueError as error:
        sys.exit(str(error))
    sys.exit(not check())


def failures(checks: dict[str, Callable[[], bool]], device: str) -> list[str]:
    """Runs the checks side by side."""
    context = multiprocessing.get_context("fork") if sys.platform == "linux" else multiprocessing.get_context("spawn")
    processes = {name: context.Process(target=_exit_with, args=(check, device)) for name, check in checks.items()}
    for process in processes.values():
        process.start()
    for process in processes.values():
        process.join()
    return [name for name, process in processes.items() if process.exitcode]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--models", type=Path, help="a folder of the pretrained models, in place of their hub")
    parser.add_argument("--frames", type=int, default=200)
    parser.add_argument("--warm-up", type=int, default=20, help="untimed steps, in which the faster way is recorded")
    parser.add_argument("--sizes", nargs="+", default=["640x480", "1920x1080"], metavar="WxH")
    args = parser.parse_args()
    sizes = [(int(width), int(height)) for width, height in (size.split("x") for size in args.sizes)]
    checks: dict[str, Callable[[], bool]] = {
        "agreement with the CPU": partial(agrees, args.device, args.models, sizes[0], min(args.frames, 30)),
        "a whole life": partial(survives, args.device, args.models, sizes[0], args.frames),
    }
    failed = failures(checks, args.device)
    for name, size in zip(args.sizes, sizes, strict=True):
        failed += failures(
            {name: partial(speed, args.device, args.models, size, args.frames, args.warm_up)}, args.device
        )
    sys.exit(f"{args.device} failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
