"""IDF1 of `tracks` at first sight, with no clicks, beside the regions of OpenCV's MOG2 matched by overlap.

Each folder of walkers/ has video.mp4, and in task.json the true boxes as rows of frame, id, x0, y0, x1, y1.
A box counts when its IoU with the true one is at least 0.5. A generated crowd of 64 small things follows.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import count, islice
from typing import TYPE_CHECKING

import numpy as np
from scipy.optimize import linear_sum_assignment

from ownflow.agent.tracking.boxes import pieces

from .conditions import CONDITIONS, Take, takes
from .crowd import RATE, crowd
from .harness import Options, Table, find, maker
from .movers import Mog2

if TYPE_CHECKING:
    from ownflow.agent import Agent

Boxes = Mapping[int, Sequence[float]]  # One frame's, by id.
_CROWD_FRAMES = 300


def overlaps(first: Boxes, second: Boxes) -> np.ndarray:
    """The IoU of every pair."""
    a, b = np.reshape(list(first.values()), (-1, 1, 4)), np.reshape(list(second.values()), (1, -1, 4))
    shared = (np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])).clip(0).prod(-1)
    return shared / ((a[..., 2:] - a[..., :2]).prod(-1) + (b[..., 2:] - b[..., :2]).prod(-1) - shared)


def idf1(truths: Sequence[Boxes], guesses: Sequence[Boxes]) -> float:
    """The share of boxes that match when each true id is paired with one guessed id for good (Ristani et al., 2016)."""
    matches: Counter[tuple[int, int]] = Counter()
    for truth, guess in zip(truths, guesses, strict=True):
        true_ids, ids = list(truth), list(guess)
        matches.update((true_ids[row], ids[column]) for row, column in np.argwhere(overlaps(truth, guess) >= 0.5))
    if not matches:
        return 0.0
    table = np.zeros(np.max(list(matches), 0) + 1)
    table[*np.transpose(list(matches))] = list(matches.values())
    return float(2 * table[linear_sum_assignment(table, maximize=True)].sum() / sum(map(len, [*truths, *guesses])))


class Overlap:
    """Each region of MOG2 takes the id of the last frame's region that it overlaps most."""

    def __init__(self, least: int) -> None:
        self._mog2, self._least, self._ids = Mog2(), least, count(1)
        self._last: Boxes = {}

    def __call__(self, frame: np.ndarray) -> Boxes:
        boxes = dict(enumerate(box for box, _ in pieces(self._mog2(frame), self._least)))
        fits, old = overlaps(boxes, self._last), list(self._last)
        pairs = zip(*linear_sum_assignment(fits, maximize=True), strict=True)
        ids = {row: old[column] for row, column in pairs if fits[row, column] > 0.1}
        self._last = {ids.get(row) or next(self._ids): box for row, box in boxes.items()}
        return self._last


def moved(boxes: Boxes, take: Take) -> Boxes:
    """The file's boxes as this frame sees them, without those that are mostly out of view."""
    if np.array_equal(take.pose, np.eye(2, 3)):
        return boxes
    corners = {id: np.reshape(box, (2, 2)) @ take.pose[:, :2].T + take.pose[:, 2] for id, box in boxes.items()}
    return {
        id: box.ravel().tolist()
        for id, box in corners.items()
        if np.ptp(box.clip(0, take.frame.shape[1::-1]), axis=0).prod() > 0.5 * np.ptp(box, axis=0).prod()
    }


def score(agent: Agent, source: Iterable[tuple[Take, Boxes]], least: int) -> dict[str, float]:
    """`least` is the area of the baseline's smallest region."""
    baseline, truths, ours, theirs = Overlap(least), [], [], []
    for take, truth in source:
        truths.append(truth)
        ours.append({track["id"]: track["box"] for track in agent.step(take.frame, time=take.time).tracks})
        theirs.append(baseline(take.frame))
    return {"ownflow": idf1(truths, ours), "MOG2": idf1(truths, theirs)}


def by_frame(rows: Iterable[Sequence[float]]) -> Mapping[int, Boxes]:
    boxes: defaultdict[int, dict[int, Sequence[float]]] = defaultdict(dict)
    for frame, id, *box in rows:
        boxes[int(frame)][int(id)] = box
    return boxes


def main(arguments: list[str] | None = None) -> None:
    parser = Options(__doc__)
    parser.data()
    parser.subset("--conditions", CONDITIONS)
    options = parser.parse_args(arguments)
    table, new = Table("Walkers: IDF1"), maker(options.device)
    for video in find(options.data / "walkers", "*/video.mp4"):
        boxes = by_frame(json.loads(video.with_name("task.json").read_text(encoding="utf-8"))["boxes"])
        for name in options.conditions:
            source = ((take, moved(boxes[take.number], take)) for take in CONDITIONS[name](takes(video)))
            table.add(video.parent.name, score(new(), source, least=60), name)
    generated = enumerate(islice(crowd(), _CROWD_FRAMES))
    source = ((Take(number, number / RATE, frame), truth) for number, (frame, truth) in generated)
    table.add("generated crowd", score(new(), source, least=12))


if __name__ == "__main__":
    main()
