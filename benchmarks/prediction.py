"""`prediction` on real clips, beside copying the last frame and moving it on by its DIS flow.

Of the forecasts made in each clip's second half: PSNR of the mean squared error, and SSIM where things move.

even     every frame of the videos in clips/
moving   every frame of those in follow/, whose cameras pan or are hand-held, at their own size
dropped  a random 30% of the frames never arrive. The agents get timestamps, and DIS's flow is divided by the
         number of frame periods that it spans. A forecast is scored against the frame that it is for, arrived or not
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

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
    tallies = {k: Tally() for k in horizons}
    for index, number in enumerate(numbers):
        frame, last = frames[number], numbers[index - 1]
        results = {name: step(frame, time=number * _PERIOD if timed else None) for name, step in steps.items()}
        if index >= len(numbers) // 2 and (wanted := [k for k in horizons if number + k < len(frames)]):
            flow = dis(frames[last], frame) / (number - last)
            for k in wanted:
                ours = {name: fields[prediction_name(k)] for name, fields in results.items()}
                before, truth = frames[number + k - 1], frames[number + k]
                forecasts = ours | {"DIS": extrapolate(frame, k * flow), "copy": frame}
                tallies[k].add(forecasts, truth, moving_region(before, truth))
    return {k: tally.figures() for k, tally in tallies.items()}


def _videos(data: Path, row: str, clips: Sequence[str]) -> dict[str, Path]:
    if row == "moving":
        return {path.parent.name: path for path in find(data, "follow/*/video.*")}
    return {clip: find(data, f"clips/{clip}.*")[0] for clip in clips}


def main() -> None:
    options = Options(__doc__)
    options.data()
    options.subset("--rows", ["even", "moving", "dropped"])
    options.subset("--clips", CLIPS)
    options.subset("--agents", ["learning", "frozen"])
    options.subset("--horizons", [str(k) for k in range(1, HORIZONS + 1)])
    options.count("--frames", 900, "from the start of each clip", least=16)
    args = options.parse_args()
    make, horizons = maker(args.device), [int(k) for k in args.horizons]

    for row in args.rows:
        table = Table(f"Prediction, {row}")
        for clip, path in _videos(args.data, row, args.clips).items():
            frames = list(read_video(path, None if row == "moving" else CLIPS[clip], args.frames))
            steps = {name: partial(make().step, learn=name == "learning") for name in args.agents}
            numbers = arrivals(len(frames)) if row == "dropped" else None
            for k, figures in forecast_scores(frames, steps, horizons, numbers).items():
                table.add(clip, figures, f"{k} ahead")
        table.means()


if __name__ == "__main__":
    main()
