"""How well the frame's `surprise` knows what is unusual, beside the highest DIS speed. Agents learn throughout.

ped2: one agent plays `unusual/usual`, then `unusual/test`, with a cut before each clip. AUROC against the frame
labels, without each clip's first four frames and with no scaling by clip.

Any other name: a new agent plays that ordinary footage once. An alarm is a run of frames with oddities, without a
gap of a second. In some footage oddities are also staged: a copy of the agent, restored from a checkpoint, plays a
stretch that it has not seen, altered. AUROC is of those frames against the unaltered stretch.
"""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from ownflow.agent import Agent
from ownflow.agent.scenes.stage import Size
from ownflow.app.baselines import dis

from .harness import Maker, Options, Table, find, maker, read_video
from .scores import auroc
from .stunts import Frames, Staging, stagings

_SKIPPED = 4  # Frames at the start of a clip.
_PED2_RATE = 30


class Footage(NamedTuple):
    video: str
    rate: float  # Frames a second.
    size: Size | None = None


ORDINARY = {  # All that is long enough to warm up on.
    "highway": Footage("movers/highway/video.mp4", 30),
    "campus-road": Footage("walkers/campus-road/video.mp4", 7),
    "people": Footage("clips/people.mp4", 10, (368, 208)),
    "canoe": Footage("movers/canoe/video.mp4", 30),
    "emptyspace": Footage("objects/emptyspace/video.mp4", 25),
    "cars": Footage("clips/cars.mp4", 12.5, (368, 208)),
    "bottles": Footage("clips/bottles.mp4", 30, (368, 208)),
    "shelf": Footage("bottles/video.mp4", 30),
}


class Judged(NamedTuple):
    score: float
    reasons: list[str]
    warm: bool


def judge(agent: Agent, frames: Iterable[np.ndarray], rate: float) -> Iterator[Judged]:
    agent.cut()
    for index, frame in enumerate(frames):
        reasons = [oddity["reason"] for oddity in agent.step(frame, time=index / rate).oddities]
        health = agent.gauges()["health"]
        yield Judged(health["surprise"], reasons, health["familiarity"] >= 1)


def top_speeds(frames: Frames) -> list[float]:
    """For each frame that is scored."""
    return [float(np.linalg.norm(dis(*pair), axis=2).max()) for pair in pairwise(frames[_SKIPPED - 1 :])]


def false_alarms(judged: Sequence[Judged], rate: float) -> dict[str, float]:
    odd = [index for index, frame in enumerate(judged) if frame.reasons]
    return {
        "seconds": len(judged) / rate,
        "of them warm": sum(frame.warm for frame in judged) / rate,
        "false alarms": sum(after - before > rate for before, after in pairwise([-np.inf, *odd])),
    }


def ped2(agent: Agent, folder: Path, alarms: Table) -> None:
    usual = [each for path in find(folder / "usual", "*.mp4") for each in judge(agent, read_video(path), _PED2_RATE)]
    alarms.add("ped2's usual clips", false_alarms(usual, _PED2_RATE))
    labels = json.loads((folder / "labels.json").read_text())
    truth, ours, speeds = [], [], []
    for path in find(folder / "test", "*.mp4"):
        frames = list(read_video(path))
        truth += labels[path.stem][_SKIPPED:]
        ours += [each.score for each in judge(agent, frames, _PED2_RATE)][_SKIPPED:]
        speeds += top_speeds(frames)
    odd, scores = np.array(truth, bool), np.array([ours, speeds])
    figures = {name: auroc(row[odd], row[~odd]) for name, row in zip(("AUROC", "DIS speed"), scores, strict=True)}
    reported = scores[0] >= 0.5
    figures |= {"odd frames reported": reported[odd].mean(), "others reported": reported[~odd].mean()}
    Table("UCSD Ped2").add("test clips", figures)


def staged(copy: Maker, frames: Frames, rate: float, staging: Staging) -> dict[str, dict[str, float]]:
    """Each case's figures, under its name and the reason most often given."""
    stretch, results = frames[staging.held : staging.held + staging.length], {}
    plain = [each.score for each in judge(copy(), stretch, rate)][_SKIPPED:]
    plain_speeds = top_speeds(stretch)
    for name, alter in staging.cases.items():
        altered = alter(stretch)
        judged = list(judge(copy(), altered, rate))[_SKIPPED:]
        reasons = Counter(reason for each in judged for reason in each.reasons[:1])
        results[f"{name}: {max(reasons, key=reasons.__getitem__, default='not reported')}"] = {
            "AUROC": auroc([each.score for each in judged], plain),
            "DIS speed": auroc(top_speeds(altered), plain_speeds),
            "frames reported": reasons.total() / len(judged),
        }
    return results


def main() -> None:
    options = Options(__doc__)
    options.data()
    options.subset("--footage", [*ORDINARY, "ped2"])
    options.add_argument("--no-trunk", action="store_true", help="go without the pretrained trunk")
    args = options.parse_args()
    alarms, stunts = Table("Ordinary footage", 0), stagings(args.data)
    results: dict[str, dict[str, float]] = {}

    with TemporaryDirectory() as empty:
        models = empty if args.no_trunk else None
        make = partial(maker(args.device), models=models)
        for name in (name for name in args.footage if name in ORDINARY):
            (video, rate, size), agent, judged = ORDINARY[name], make(), []
            frames = list(read_video(args.data / video, size))
            for each in judge(agent, frames, rate):
                judged.append(each)
                if name in stunts and len(judged) == stunts[name].held:
                    copy = partial(Agent.restore, agent.checkpoint(), args.device, models=models)
                    results |= staged(copy, frames, rate, stunts[name])
            alarms.add(name, false_alarms(judged, rate))
        if "ped2" in args.footage:
            ped2(make(), args.data / "unusual", alarms)
    table = Table("Staged oddities", 2)
    for name, figures in results.items():
        table.add(name, figures)


if __name__ == "__main__":
    main()
