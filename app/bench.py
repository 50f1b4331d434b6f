"""`ownflow bench`: this machine's speed, and the learner's accuracy, beside the baselines in one run."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice, pairwise
from statistics import fmean
from time import perf_counter

import torch
from rich import box
from rich.console import Console
from rich.table import Table

from ownflow.agent import Agent, ceilings, pick_device, step_cost
from ownflow.agent.scenes import Cutouts, Shot, Tabletop

from .baselines import FLOW_BASELINES, end_point_error, grey, psnr, squared_error, yardstick
from .errors import UserError

STEP_FIELDS = ("flow", "features", "affordance", "prediction", "instances")
_WARM_UP = 15  # Frames that are neither timed nor scored: the first steps allocate, and record the step.
_BLOCK = 10  # The learner and the yardstick take turns in blocks, so that both meet the same load.
_SCENES = {"Table-top": Tabletop, "Cut-outs": Cutouts}


@dataclass
class Measurements:
    """One value a frame for each method."""

    seconds: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    flow_errors: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    squared_errors: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))


def measure(agent: Agent, scene: Iterator[Shot], frames: int) -> Measurements:
    found = Measurements()
    for last in islice(scene, _WARM_UP):
        fields = agent.step(last.frame)
        arrays = {name: fields[name] for name in STEP_FIELDS}
    for done in range(0, frames, _BLOCK):
        shots = [last, *islice(scene, min(_BLOCK, frames - done))]
        results = [arrays]
        for shot in shots[1:]:
            start = perf_counter()
            fields = agent.step(shot.frame)
            results.append({name: fields[name] for name in STEP_FIELDS})
            found.seconds["ownflow"].append(perf_counter() - start)
        for a, b in pairwise([grey(shot.frame) for shot in shots]):
            start = perf_counter()
            yardstick(a, b)
            found.seconds["Farnebäck"].append(perf_counter() - start)
        for (before, earlier), (shot, result) in pairwise(zip(shots, results, strict=True)):
            flows = {name: method(before.frame, shot.frame) for name, method in FLOW_BASELINES.items()}
            for name, flow in ({"ownflow": result["flow"]} | flows).items():
                found.flow_errors[name].append(end_point_error(flow, shot.flow))
            for name, forecast in (("ownflow", earlier["prediction"]), ("copying", before.frame)):
                found.squared_errors[name].append(squared_error(forecast, shot.frame))
        last, arrays = shots[-1], results[-1]
    return found


def run(size: tuple[int, int] = (320, 240), device: str = "auto", frames: int = 150) -> None:
    """Has a new agent learn from `frames` frames of each generated scene, and prints the figures."""
    if frames < 1:
        raise UserError(f"The number of frames must be at least 1, got {frames}.")
    if min(size) < 64:
        raise UserError(f"The size must be at least 64x64, got {size[0]}x{size[1]}.")
    try:
        chosen = pick_device(device)
    except ValueError as error:
        raise UserError(str(error)) from error
    console, scenes = Console(), {}
    for name, scene in _SCENES.items():
        with console.status(f"Learning from {frames} frames of the {name.lower()} scene"):
            scenes[name] = measure(Agent(device=device), scene(size), frames)
    where = f"{chosen}, {torch.get_num_threads()} thread(s)" if chosen.type == "cpu" else str(chosen)
    with console.status("Counting a step's work"):
        cost, (arithmetic, bandwidth) = step_cost(size), ceilings(chosen)
    floors = {
        f"{cost.flops / 1e9:.1f} GFLOP at {arithmetic / 1e9:.0f}/s": cost.flops / arithmetic,
        f"{cost.bytes / 1e9:.2f} GB at {bandwidth / 1e9:.0f}/s": cost.bytes / bandwidth,
    }
    title = f"ownflow at {size[0]}×{size[1]} on {where}: {cost.operations:.0f} tensor operations a step"
    console.print(_table(scenes, floors, title))


def _table(scenes: dict[str, Measurements], floors: dict[str, float], title: str) -> Table:
    caption = "A step is learning, plus flow, features, affordance, prediction and instances as NumPy arrays."
    table = Table("Measure", title=title, caption=caption, box=box.ROUNDED)
    for heading in ("ownflow", "Baseline", "Its figure", "Against it"):
        table.add_column(heading, justify="left" if heading == "Baseline" else "right")

    step, unit = (
        fmean(value for found in scenes.values() for value in found.seconds[name]) for name in ("ownflow", "Farnebäck")
    )
    table.add_row("Step, mean", f"{step * 1e3:.1f} ms", "Farnebäck", f"{unit * 1e3:.1f} ms", f"{step / unit:.2f}×")
    for kind, (name, floor) in zip(("Floor, arithmetic", "Floor, memory"), floors.items(), strict=True):
        table.add_row(kind, "", name, f"{floor * 1e3:.2f} ms", f"{step / floor:.1f}×")
    table.add_row("Steps a second", f"{1 / step:.1f}", end_section=True)
    for scene, found in scenes.items():
        ours = fmean(found.flow_errors["ownflow"])
        head = (f"{scene} flow error", f"{ours:.3f} px")
        for name in FLOW_BASELINES:
            theirs = fmean(found.flow_errors[name])
            table.add_row(*head, name, f"{theirs:.3f} px", f"{ours / theirs:.2f}×")
            head = ("", "")
        ours, theirs = (psnr(fmean(found.squared_errors[name])) for name in ("ownflow", "copying"))
        figures = (f"{ours:.1f} dB", "copying", f"{theirs:.1f} dB", f"{ours - theirs:+.1f} dB")
        table.add_row(f"{scene} prediction", *figures, end_section=True)
    return table
