"""Mean end-point error of `flow`, in pixels, beside DIS and Farnebäck.

pairs               real pairs at their own size, without learning
plain, dim, webcam  the photo cut-out stream, learning and frozen, over the last quarter of its frames
scratch             the plain stream, from random weights
still               frozen error before and after a spell of noisy copies of one frame
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import partial
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from ownflow.agent.scenes import Shot
from ownflow.app.baselines import FLOW_BASELINES, end_point_error

from . import streams
from .harness import Maker, Options, Step, Table, find, maker

_UNKNOWN = 1e9  # A .flo file marks missing truth with larger values.


def read_pair(folder: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The previous frame, the current frame and the true flow. The pair is played backwards."""
    previous, current = (cv2.imread(str(folder / f"frame{k}.png"), cv2.IMREAD_COLOR_RGB) for k in (11, 10))
    return np.asarray(previous), np.asarray(current), -cv2.readOpticalFlow(str(folder / "flow10.flo"))


def pair_errors(folder: Path, make: Maker) -> dict[str, float]:
    previous, current, truth = read_pair(folder)
    agent = make()
    agent.step(previous, learn=False)
    flows = {"ours": agent.step(current, learn=False)["flow"]}
    flows |= {name: method(previous, current) for name, method in FLOW_BASELINES.items()}
    known = (np.abs(truth) < _UNKNOWN).all(axis=-1)
    return {name: end_point_error(flow[known], truth[known]) for name, flow in flows.items()}


def stream_errors(
    shots: Iterable[Shot], steps: Mapping[str, Step], frames: int, scored: int | None = None
) -> dict[str, float]:
    """Plays `frames` shots to every agent, and scores the last `scored`: by default, a quarter."""
    errors, previous = defaultdict(list), None
    for index, shot in enumerate(islice(shots, frames)):
        results = {name: step(shot.frame) for name, step in steps.items()}
        if previous is not None and index >= frames - (scored or frames // 4):
            flows = {name: fields["flow"] for name, fields in results.items()}
            flows |= {name: method(previous, shot.frame) for name, method in FLOW_BASELINES.items()}
            for name, flow in flows.items():
                errors[name].append(end_point_error(flow, shot.flow))
        previous = shot.frame
    return {name: float(np.mean(values)) for name, values in errors.items()}


def still_spell(make: Maker, seed: int, copies: int, probe_frames: int) -> dict[str, float]:
    agent = make()

    def probe() -> float:
        agent.cut()
        frozen = {"ours": partial(agent.step, learn=False)}
        error = stream_errors(streams.plain(seed), frozen, probe_frames, probe_frames)["ours"]
        agent.cut()
        return error

    before = probe()
    rest = stream_errors(streams.still(seed), {"ours": agent.step}, copies)
    after = probe()
    at_rest = {f"{name} at rest": error for name, error in rest.items()}
    return {"before": before, "after": after, "after / before": after / before} | at_rest


def _ratios(errors: dict[str, float], *pairs: tuple[str, str]) -> dict[str, float]:
    return errors | {f"{a} / {b}": errors[a] / errors[b] for a, b in pairs if a in errors and b in errors}


def main() -> None:
    options = Options(__doc__)
    options.data()
    options.subset("--rows", ["pairs", *streams.STREAMS, "scratch", "still"])
    options.subset("--agents", ["learning", "frozen"])
    options.seeds(1)
    options.count("--frames", 1200, "in each stream")
    options.count("--copies", 3000, "in the still spell")
    args = options.parse_args()
    make = maker(args.device)

    if "pairs" in args.rows:
        table, pairs = Table("Real pairs"), []
        for truth in find(args.data, "flow/*/flow10.flo"):
            pairs.append(pair_errors(truth.parent, make))
            table.add(truth.parent.name, _ratios(pairs[-1], ("ours", "DIS")))
        means = {name: float(np.mean([pair[name] for pair in pairs])) for name in pairs[0]}
        table.add("mean", _ratios(means, ("ours", "DIS")))

    table = Table("Streams")
    for row in (row for row in args.rows if row in streams.STREAMS):
        for seed in args.seeds:
            errors: dict[str, float] = {}
            for name in args.agents:
                # Frozen flow depends on the last two frames alone, so that agent may skip to the scored ones.
                scored = args.frames // 4
                played = args.frames if name == "learning" else scored + 1
                shots = islice(streams.STREAMS[row](seed), args.frames - played, None)
                errors |= stream_errors(shots, {name: partial(make().step, learn=name == "learning")}, played, scored)
            ratios = _ratios(errors, ("learning", "DIS"), ("frozen", "DIS"), ("learning", "frozen"))
            table.add(f"seed {seed}", ratios, row)
    table.means()

    table = Table("From scratch")
    for seed in args.seeds if "scratch" in args.rows else ():
        errors = stream_errors(streams.plain(seed), {"ours": make(pretrained=False).step}, args.frames)
        table.add(f"seed {seed}", _ratios(errors, ("ours", "DIS")))
    table.means()

    table = Table("Still spell")
    for seed in args.seeds if "still" in args.rows else ():
        table.add(f"seed {seed}", still_spell(make, seed, args.copies, args.frames // 4))
    table.means()


if __name__ == "__main__":
    main()
