"""F of `instances > 0` on real footage at first sight, with no clicks, beside OpenCV's MOG2.

Each folder of movers/ has video.mp4, labels.npz, and in task.json the frame that scoring starts from.
All pixels count but for a ring of 2 px outside the truth.
"""

import json
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np

from .conditions import CONDITIONS, Take, takes
from .harness import Options, Step, Table, find, maker
from .scores import confusion, f1

_SQUARE = np.ones((5, 5), np.uint8)


class Mog2:
    """Without shadows, then a median of 3 px and a closing of 5."""

    def __init__(self) -> None:
        self._model = cv2.createBackgroundSubtractorMOG2()

    def __call__(self, frame: np.ndarray) -> np.ndarray:
        found = (self._model.apply(frame) == 255).view(np.uint8)
        return cv2.morphologyEx(cv2.medianBlur(found, 3), cv2.MORPH_CLOSE, _SQUARE).view(bool)


def judged(truth: np.ndarray, found: np.ndarray) -> np.ndarray:
    """The confusion matrix of one frame."""
    counts = cv2.dilate(truth, _SQUARE) == truth
    return confusion(truth[counts], found[counts], 2)


def score(step: Step, source: Iterable[Take], truths: np.ndarray, start: int) -> dict[str, float]:
    mog2, counts = Mog2(), np.zeros((2, 2, 2), int)
    for take in source:
        found = step(take.frame, time=take.time)["instances"] > 0, mog2(take.frame)
        if take.number >= start:
            counts += [judged(take.moved(truths[take.number]), each) for each in found]
    ours, theirs = (float(f1(each)[1]) for each in counts)
    return {"ownflow": ours, "MOG2": theirs, "ratio of 1 − F": (1 - ours) / max(1 - theirs, 1e-9)}


def _task(folder: Path) -> tuple[np.ndarray, int]:
    start = json.loads((folder / "task.json").read_text(encoding="utf-8"))["scored_from"]
    return np.load(folder / "labels.npz")["labels"], start


def main(arguments: list[str] | None = None) -> None:
    parser = Options(__doc__)
    parser.data()
    parser.subset("--conditions", CONDITIONS)
    options = parser.parse_args(arguments)
    table = Table("Movers: F")
    for video in find(options.data / "movers", "*/video.mp4"):
        task = _task(video.parent)
        for name in options.conditions:
            figures = score(maker(options.device)().step, CONDITIONS[name](takes(video)), *task)
            table.add(video.parent.name, figures, name)


if __name__ == "__main__":
    main()
