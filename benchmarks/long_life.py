"""One agent's long life: 25 chapters of changing scenes, cuts, darkness and stillness.

The first table follows its health. The second compares its frozen errors on the first scene, straight after
that chapter and on return. The third has it learn a new scene beside a young agent, quarter by quarter.
"""

import gc
from collections.abc import Callable, Iterable, Iterator
from itertools import count, cycle, islice
from typing import TYPE_CHECKING

import numpy as np
import psutil

from ownflow.agent import CATALOGUE
from ownflow.agent.scenes import BarberPole, Cutouts, Sensor, Shot, Tabletop
from ownflow.agent.scenes.stage import Size
from ownflow.app.baselines import end_point_error, squared_error

from . import streams
from .harness import Options, Table, maker

if TYPE_CHECKING:
    from ownflow.agent import Agent

CHAPTERS = 25


def _covered(seed: int, size: Size) -> Iterator[Shot]:
    sensor = Sensor(2, seed)
    return (sensor(shot, 0.01) for shot in Tabletop(size, seed))


def _cuts(seed: int, size: Size) -> Iterator[Shot]:
    """A new scene every 50 frames, of which the agent is not told."""
    for take in count(1000 * seed):
        yield from islice(Cutouts(size, take), 50)


LATER: dict[str, Callable[[int, Size], Iterator[Shot]]] = {
    "table-top": lambda seed, size: Tabletop(size, seed),
    "dim": streams.dim,
    "cuts": _cuts,
    "still": streams.still,
    "webcam": streams.webcam,
    "covered lens": _covered,
    "barber's pole": lambda seed, size: BarberPole(size, seed),
    "patterns": lambda seed, size: Cutouts(size, seed),
}


def live(agent: Agent, shots: Iterable[Shot], learn: bool = True) -> dict[str, float]:
    """Mean errors, and the frames that had a non-finite value. Every 100th frame has all fields checked."""
    flow, forecast, copy, broken, last = [], [], [], 0, None
    for index, shot in enumerate(shots):
        fields = agent.step(shot.frame, learn=learn)
        names = ["flow"] if index % 100 else CATALOGUE
        broken += not all(np.isfinite(fields[name]).all() for name in names)
        if last is not None:
            flow.append(end_point_error(fields["flow"], shot.flow))
            forecast.append(squared_error(last["prediction"], shot.frame))
            copy.append(squared_error(last["frame"], shot.frame))
        last = fields
    return {
        "EPE": float(np.mean(flow)),
        "forecast RMSE": float(np.sqrt(np.mean(forecast))),
        "copy RMSE": float(np.sqrt(np.mean(copy))),
        "non-finite": broken,
    }


def _health(agent: Agent) -> dict[str, float]:
    gc.collect()
    health = agent.gauges()["health"]
    memory = psutil.Process().memory_info().rss / 2**20
    return {"feature rank": health["feature_rank"], "skipped": health["skipped_steps"], "memory, MB": memory}


def _ratio(later: dict[str, float], earlier: dict[str, float]) -> dict[str, float]:
    figures: dict[str, float] = {}
    for name in ("EPE", "forecast RMSE"):
        figures |= {f"{name}, young": earlier[name], f"{name}, old": later[name]}
        figures[f"{name}, old / young"] = later[name] / earlier[name]
    return figures


def main() -> None:
    options = Options(__doc__)
    options.count("--frames", 50_000, "in the whole life", least=8 * CHAPTERS)
    options.add_argument("--size", nargs=2, type=int, default=streams.SIZE, metavar=("WIDTH", "HEIGHT"))
    args = options.parse_args()
    make, size, length = maker(args.device), (args.size[0], args.size[1]), args.frames // CHAPTERS
    agent, table = make(), Table("A long life")

    def first_scene() -> dict[str, float]:
        agent.cut()
        return live(agent, islice(streams.plain(0, size), min(length, 300)), learn=False)

    table.add(f"{length}: first scene", live(agent, islice(streams.plain(0, size), length)) | _health(agent))
    before = first_scene()
    for chapter, name in zip(range(2, CHAPTERS + 1), cycle(LATER)):
        seed = 6 * chapter + 2 + chapter % 4  # Never the backdrop of the first scene, or of the new one.
        errors = live(agent, islice(LATER[name](seed, size), length))
        table.add(f"{chapter * length}: {name}", errors | _health(agent))
    Table("Return to the first scene").add("frozen", _ratio(first_scene(), before))

    agent.cut()
    table, young = Table("A new scene"), make()
    old_view, young_view = streams.plain(1, size), streams.plain(1, size)
    for quarter in range(1, 5):
        errors = live(agent, islice(old_view, length // 4))
        table.add(f"quarter {quarter}", _ratio(errors, live(young, islice(young_view, length // 4))))


if __name__ == "__main__":
    main()
