"""Teaching by three clicks an object: F1 over one lap, averaged over the classes, background included.

default  the start weights, learning
scratch  random weights, learning
frozen   the start weights, with learning off throughout

With --drift, the default agent then learns from another scene, returns, and is scored again.
The figure beside ours is that of calling every pixel background.
"""

import json
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import cv2
import numpy as np

from ownflow.agent.scenes import Tabletop

from .harness import Options, Table, find, maker, read_video
from .room import NAMES, room_lap
from .scores import confusion, f1

if TYPE_CHECKING:
    from ownflow.agent import Agent

STREAMS = ("emptyspace", "solid", "blackswan", "car-shadow", "parkour", "room")


@dataclass(frozen=True)
class Task:
    frames: list[np.ndarray]
    labels: np.ndarray  # T×H×W indices into `classes`.
    classes: list[str]
    unlabelled_laps: int
    clicks: list[dict[str, Any]]  # Each has a frame, x, y and label.

    @classmethod
    def read(cls, folder: Path) -> Self:
        task = json.loads(find(folder, "task.json")[0].read_text(encoding="utf-8-sig"))
        frames, labels = list(read_video(folder / "video.mp4")), np.load(folder / "labels.npz")["labels"]
        return cls(frames, labels, task["classes"], task["unlabelled_laps"], task["clicks"])

    @classmethod
    def room(cls, seed: int = 0, turn: int = 200) -> Self:
        """Each object is clicked a quarter, a half and three quarters of the way through its turn."""
        shots, clicks = room_lap(seed, turn), []
        for k, name in enumerate(NAMES):
            for frame in (k * turn + quarter * turn // 4 for quarter in (1, 2, 3)):
                x, y = innermost(shots[frame].masks == k + 1)
                clicks.append({"frame": frame, "x": x, "y": y, "label": name})
        labels = np.stack([shot.masks for shot in shots])
        return cls([shot.frame for shot in shots], labels, ["background", *NAMES], 3, clicks)


def innermost(mask: np.ndarray) -> tuple[int, int]:
    """The x and y of the pixel farthest from a mask's edge."""
    depth = cv2.distanceTransform(mask.astype(np.uint8), cv2.DIST_L2, 3)
    y, x = divmod(int(depth.argmax()), mask.shape[1])
    return x, y


def teach(agent: Agent, task: Task, learn: bool = True) -> None:
    """Plays the unlabelled laps, then the lap with the clicks. A frozen agent would keep nothing of the first."""
    for lap in range(0 if learn else task.unlabelled_laps, task.unlabelled_laps + 1):
        agent.cut()
        for index, frame in enumerate(task.frames):
            agent.step(frame, learn=learn)
            for click in task.clicks:
                if lap == task.unlabelled_laps and click["frame"] == index:
                    agent.teach(click["label"], click["x"], click["y"])


def score(agent: Agent, task: Task) -> np.ndarray:
    """Each class's F1 over one lap without learning. The agent numbers labels in the order of teaching."""
    to_class = np.array([task.classes.index(name) if name else 0 for name in agent.labels])
    agent.cut()
    counts = [
        confusion(truth, to_class[agent.step(frame, learn=False)["labels"]], len(task.classes))
        for frame, truth in zip(task.frames, task.labels, strict=True)
    ]
    return f1(np.sum(counts, axis=0))


def wander(agent: Agent, task: Task, frames: int) -> None:
    """Learns from another scene of the same size."""
    height, width = task.frames[0].shape[:2]
    agent.cut()
    for shot in islice(Tabletop((width, height)), frames):
        agent.step(shot.frame)


def _figures(scores: np.ndarray, task: Task) -> dict[str, float]:
    background = 1 - np.count_nonzero(task.labels) / task.labels.size
    return {
        "F1": float(scores.mean()),
        "worst class": float(scores.min()),
        "all background": 2 * background / (1 + background) / len(task.classes),
    }


def main() -> None:
    options = Options(__doc__)
    options.data()
    options.subset("--streams", STREAMS)
    options.subset("--agents", ["default", "scratch", "frozen"])
    options.add_argument("--drift", action="store_true", help="also test that labels survive another scene")
    options.count("--drift-frames", 10_000, "of the other scene")
    args = options.parse_args()
    make, table = maker(args.device), Table("Teaching by clicks")

    for stream in args.streams:
        task = Task.room() if stream == "room" else Task.read(args.data / "objects" / stream)
        for name in args.agents:
            agent = make(pretrained=name != "scratch")
            teach(agent, task, learn=name != "frozen")
            table.add(stream, _figures(score(agent, task), task), name)
            if args.drift and name == "default":
                wander(agent, task, args.drift_frames)
                table.add(stream, _figures(score(agent, task), task), "after drift")
    table.means()


if __name__ == "__main__":
    main()
