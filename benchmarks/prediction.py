"""`prediction` on real clips, beside copying the last frame and moving it on by its DIS flow.

Of the forecasts made in each clip's second half: PSNR of the mean squared error, and SSIM where things move.

even     every frame
dropped  a random 30% of the frames never arrive. Forecasts are scored against those that do. The agents get
         timestamps, and DIS's flow is divided by the number of frame periods that it spans
"""

from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from ownflow.agent.catalogue import HORIZONS, prediction_name
from ownflow.app.baselines import dis, extrapolate, psnr, squared_error

from .harness import Options, Step, Table, find, maker, read_video
from .scores import moving_region, ssim_map

CLIPS = dict.fromkeys(["blocks", "bottles", "cars", "people"], (368, 208)) | {"signing": (320, 240)}
_PERIOD = 1 / 30


class Tally:
    """The running scores of several methods at one horizon."""

    def __init__(self) -> None:
        self._errors: dict[str, list[float]] = defaultdict(list)
        self._similarity: dict[str, float] = defaultdict(float)
        self._moving = 0

    def add(self, forecasts: Mapping[str, np.ndarray], truth: np.ndarray, moving: np.ndarray) -> None:
        self._moving += int(moving.sum())
        for name, forecast in forecasts.items():
            self._errors[name].append(squared_error(forecast, truth))
            self._similarity[name] += float(ssim_map(forecast, truth)[moving].sum()) if moving.any() else 0

    def figures(self) -> dict[str, float]:
        psnrs = {f"{name} dB": psnr(float(np.mean(errors))) for name, errors in self._errors.items()}
        area = self._moving or np.nan
        return psnrs | {f"{name} SSIM": total / area for name, total in self._similarity.items()}


def arrivals(count: int, seed: int = 0) -> list[int]:
    """The numbers of the frames that are left when 30% are dropped at random."""
    return sorted(np.random.default_rng(seed).permutation(count)[: round(0.7 * count)].tolist())


def forecast_scores(
    frames: Sequence[np.ndarray],
    steps: Mapping[str, Step],
    horizons: Sequence[int] = (1,),
    numbers: Sequence[int] | None = None,
) -> dict[int, dict[str, float]]:
    """Each method's figures at each horizon. `numbers` picks the frames that arrive, with timestamps."""
    timed = numbers is not None
    numbers = range(len(frames)) if numbers is None else numbers
    arrived, half = [frames[number] for number in numbers], len(numbers) // 2
    tallies = {k: Tally() for k in horizons}
    pending: dict[int, deque[tuple[int, dict[str, np.ndarray]]]] = {k: deque() for k in horizons}
    for index, frame in enumerate(arrived):
        for k, queue in pending.items():
            if queue and queue[0][0] == index:
                tallies[k].add(queue.popleft()[1], frame, moving_region(arrived[index - 1], frame))
        time = numbers[index] * _PERIOD if timed else None
        results = {name: step(frame, time=time) for name, step in steps.items()}
        if index >= half and (wanted := [k for k in horizons if index + k < len(arrived)]):
            flow = dis(arrived[index - 1], frame) / (numbers[index] - numbers[index - 1])
            for k in wanted:
                ours = {name: fields[prediction_name(k)] for name, fields in results.items()}
                pending[k].append((index + k, ours | {"DIS": extrapolate(frame, k * flow), "copy": frame}))
    return {k: tally.figures() for k, tally in tallies.items()}


def main() -> None:
    options = Options(__doc__)
    options.data()
    options.subset("--rows", ["even", "dropped"])
    options.subset("--clips", CLIPS)
    options.subset("--agents", ["learning", "frozen"])
    options.subset("--horizons", [str(k) for k in range(1, HORIZONS + 1)])
    options.count("--frames", 900, "from the start of each clip", least=16)
    args = options.parse_args()
    make, horizons = maker(args.device), [int(k) for k in args.horizons]

    for row in args.rows:
        table = Table(f"Prediction, {row} frames")
        for clip in args.clips:
            frames = list(read_video(find(args.data, f"clips/{clip}.*")[0], CLIPS[clip], args.frames))
            steps = {name: partial(make().step, learn=name == "learning") for name in args.agents}
            numbers = arrivals(len(frames)) if row == "dropped" else None
            for k, figures in forecast_scores(frames, steps, horizons, numbers).items():
                table.add(clip, figures, f"{k} ahead")
        table.means()


if __name__ == "__main__":
    main()
