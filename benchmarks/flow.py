"""Mean end-point error of `flow`, in pixels, beside DIS and Farnebäck.

pairs, fast         real pairs at their own size, without learning; `trusted` drops the least confident fifth
plain, dim, webcam  the photo cut-out stream, learning and frozen, over the last quarter of its frames
scratch             the plain stream, from random weights
reach               a pan, and a thing on a still photo, that jump by a share of the picture's width, at three sizes
still               frozen error before and after a spell of noisy copies of one frame
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import partial
from itertools import islice, product
from pathlib import Path

import cv2
import numpy as np

from ownflow.agent.catalogue import STRIDE
from ownflow.agent.scenes import Shot
from ownflow.agent.scenes.stage import Size
from ownflow.app.baselines import FLOW_BASELINES, end_point_error

from . import streams
from .harness import Maker, Options, Step, Table, find, maker

_UNKNOWN = 1e9  # A .flo file marks missing truth with larger values.
_PAIRS = {"pairs": "flow", "fast": "flow-fast"}  # Each row's folder.
_REACH_SIZES, _REACH_SHARES = ((320, 240), (640, 480), (1280, 720)), (0.1, 0.15, 0.2)


def read_pair(folder: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The previous frame, the current frame and the true flow. The pair is played backwards."""
    previous, current = (cv2.imread(str(folder / f"frame{k}.png"), cv2.IMREAD_COLOR_RGB) for k in (11, 10))
    return np.asarray(previous), np.asarray(current), -cv2.readOpticalFlow(str(folder / "flow10.flo"))


def pair_errors(folder: Path, make: Maker) -> dict[str, float]:
    previous, current, truth = read_pair(folder)
    agent = make()
    agent.step(previous, learn=False)
    fields = agent.step(current, learn=False)
    flows = {"ours": fields["flow"]} | {name: method(previous, current) for name, method in FLOW_BASELINES.items()}
    known = (np.abs(truth) < _UNKNOWN).all(axis=-1)
    errors = {name: end_point_error(flow[known], truth[known]) for name, flow in flows.items()}
    trust = fields["confidence"].repeat(STRIDE, 0).repeat(STRIDE, 1)[: len(known), : known.shape[1]][known]
    trusted = np.argsort(trust, kind="stable")[len(trust) // 5 :]
    return errors | {"trusted": end_point_error(flows["ours"][known][trusted], truth[known][trusted])}


def reach_errors(make: Maker, size: Size, share: float, seed: int) -> dict[str, float]:
    """The median error of a pan, where both frames show the point, and of a thing."""
    errors = {}
    for kind, jump in streams.JUMPS.items():
        (previous, current, shift, scored), agent = jump(size, share, seed), make()
        agent.step(previous, learn=False)
        flows = {"ours": agent.step(current, learn=False)["flow"], "DIS": FLOW_BASELINES["DIS"](previous, current)}
        for name, flow in flows.items():
            errors[f"{kind}, {name}"] = float(np.median(np.linalg.norm(flow[scored] - shift, axis=-1)))
    return errors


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
    options.subset("--rows", [*_PAIRS, "reach", *streams.STREAMS, "scratch", "still"])
    options.subset("--agents", ["learning", "frozen"])
    options.seeds(3)
    options.count("--frames", 1200, "in each stream")
    options.count("--copies", 3000, "in the still spell")
    args = options.parse_args()
    make = maker(args.device)

    for folder in (_PAIRS[row] for row in args.rows if row in _PAIRS):
        table, pairs = Table(f"Real pairs in {folder}"), []
        for truth in find(args.data, f"{folder}/*/flow10.flo"):
            pairs.append(pair_errors(truth.parent, make))
            table.add(truth.parent.name, _ratios(pairs[-1], ("ours", "DIS"), ("trusted", "ours")))
        means = {name: float(np.mean([pair[name] for pair in pairs])) for name in pairs[0]}
        table.add("mean", _ratios(means, ("ours", "DIS"), ("trusted", "ours")))

    table = Table("Reach")
    for size, share, seed in product(_REACH_SIZES, _REACH_SHARES, args.seeds if "reach" in args.rows else ()):
        table.add(f"seed {seed}", reach_errors(make, size, share, seed), f"{share * size[0]:.0f} of {size[0]} px")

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
