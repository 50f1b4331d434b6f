"""A step on real footage at 320×240, against Farnebäck on the same frames, and what a click costs.

A step is learning plus flow, features, affordance, prediction and instances as arrays. The mean is taken, so heavy
steps count. The taught things are the three largest tracks after the first 60 frames, or else points across the middle.

untaught  nothing is taught
taught    three things are, and each step waits for the click model's mends, as in Python and `ownflow run`
no mends  the same with the click model left out after the clicks: the step's own share in the service
"""

from itertools import batched, pairwise
from time import perf_counter
from typing import TYPE_CHECKING

import numpy as np

from ownflow.app.baselines import grey, yardstick
from ownflow.app.bench import STEP_FIELDS

from .harness import Options, Table, find, maker, read_video

if TYPE_CHECKING:
    from ownflow.agent import Agent

WAYS = ("untaught", "taught", "no mends")
SIZE, _WARM_UP = (320, 240), 60


def timed(agent: Agent, frames: list[np.ndarray]) -> dict[str, float]:
    """The two take turns in blocks, so that both meet the same load."""
    steps, yardsticks = [], []
    for block in batched(frames, 10, strict=False):
        for frame in block:
            start = perf_counter()
            fields = agent.step(frame)
            for name in STEP_FIELDS:
                fields[name]
            steps.append(perf_counter() - start)
        for before, now in pairwise(list(map(grey, block))):
            start = perf_counter()
            yardstick(before, now)
            yardsticks.append(perf_counter() - start)
    step, unit = 1e3 * float(np.mean(steps)), 1e3 * float(np.mean(yardsticks))
    return {"step, ms": step, "longest": 1e3 * max(steps), "Farnebäck": unit, "ratio": step / unit}


def teach_three(agent: Agent) -> None:
    fields = agent.refresh()
    tracks = sorted(fields.tracks, key=lambda track: -track["area"])
    points = [np.argwhere(fields["instances"] == track["id"])[track["area"] // 2, ::-1] for track in tracks[:3]]
    for k, (x, y) in enumerate([*points, *((SIZE[0] * share, SIZE[1] * 0.6) for share in (0.5, 0.15, 0.85))][:3]):
        agent.teach(f"thing {k}", x, y)


def click_seconds(agent: Agent, frames: list[np.ndarray]) -> dict[str, float]:
    """With the click model already loaded, and then with every label and click in use."""

    def seconds(label: str, x: float, y: float, wait: bool = True) -> float:
        start = perf_counter()
        agent.teach(label, x, y, wait=wait)
        return perf_counter() - start

    agent.step(frames[0])
    agent.outline(10, 10)
    agent.step(frames[1])
    figures = {"final outline": seconds("first", 160, 160)}
    agent._asker.usable, points = False, np.random.default_rng(0).uniform(0, SIZE, (495, 2))
    rough = [seconds(f"thing {k % 31}", *point) for k, point in enumerate(points)]
    full = max(seconds("background", *point) for point in points[:4])
    return figures | {
        "first outline": float(np.median(rough[:31])),
        "at 500 clicks": max(rough[-20:]),
        "background": full,
    }


def main() -> None:
    options = Options(__doc__)
    options.data()
    options.subset("--ways", [*WAYS, "clicks"])
    options.subset("--clips", ["blocks", "bottles", "cars", "people", "signing"], ["blocks", "bottles", "people"])
    options.count("--frames", 200, "timed, after twice the first 60")
    args = options.parse_args()
    make, table = maker(args.device), Table("A step", 2)
    for clip in args.clips:
        frames = list(read_video(find(args.data, f"clips/{clip}.mp4")[0], SIZE, 2 * _WARM_UP + args.frames))
        for way in (way for way in WAYS if way in args.ways):
            agent = make()
            timed(agent, frames[:_WARM_UP])
            if way != "untaught":
                teach_three(agent)
                agent._asker.usable = way == "taught"
            timed(agent, frames[_WARM_UP : 2 * _WARM_UP])
            table.add(clip, timed(agent, frames[2 * _WARM_UP :]), way)
    table.means()
    if "clicks" in args.ways:
        Table("A click, in seconds").add(args.clips[-1], click_seconds(make(), frames))


if __name__ == "__main__":
    main()
