"""How a step's time and a process's memory grow with the frame. Each size gets a new process."""

import multiprocessing
import resource
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from time import perf_counter

import cv2

from ownflow.agent.scenes import Cutouts
from ownflow.agent.scenes.stage import Size
from ownflow.app.bench import STEP_FIELDS

from .harness import Options, Table, maker

SIZES = ((160, 120), (320, 240), (640, 480), (1012, 759), (1920, 1080))  # The fourth has ten times the second's pixels.
_WARM_UP = 14


def cost(device: str, size: Size, frames: int) -> dict[str, float]:
    agent, seconds = maker(device)(), []
    for shot in islice(Cutouts((320, 240)), _WARM_UP + frames):
        frame = cv2.resize(shot.frame, size, interpolation=cv2.INTER_CUBIC)
        start = perf_counter()
        fields = agent.step(frame)
        for name in STEP_FIELDS:
            fields[name]
        seconds.append(perf_counter() - start)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024  # Linux counts in KiB.
    return {"ms": 1000 * sum(seconds[_WARM_UP:]) / frames, "peak MB": peak}


def main() -> None:
    options = Options(__doc__)
    options.count("--frames", 12, "timed at each size", least=1)
    args = options.parse_args()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        costs = {size: pool.submit(cost, args.device, size, args.frames).result() for size in SIZES}
    table, usual = Table("A step at each size, and against 320×240", 1), costs[320, 240]
    for (width, height), figures in costs.items():
        ratios = {f"{name}, ratio": value / usual[name] for name, value in figures.items()}
        table.add(f"{width}×{height}", {"pixels, ratio": width * height / (320 * 240)} | figures | ratios)


if __name__ == "__main__":
    main()
