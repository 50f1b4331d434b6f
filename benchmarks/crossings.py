"""F1 of `crossed` events at first sight, with no clicks, on nine upright lines over each video in walkers/.

A true crossing is the centre of a box in task.json getting 4 px past a line. An event matches one of the same line
and direction within 1.5 s, and each is matched once.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from ownflow.app.events.detection.detector import Detector
from ownflow.app.events.detection.observation import Observation
from ownflow.app.events.event import Kind
from ownflow.app.events.messages import Rules, Started
from ownflow.app.events.settings import WatchSettings
from ownflow.app.events.zones import Zone
from ownflow.app.pipeline import Pipeline
from ownflow.app.sources import Frame, Sizing, parse_source
from ownflow.app.sources.opening import read_pictures

from .harness import Options, Table, find, maker

if TYPE_CHECKING:
    from ownflow.agent import Agent

# They run downwards, so their left is the picture's right.
LINES = [Zone(name=f"{tenths / 10}", points=((tenths / 10, 0), (tenths / 10, 1))) for tenths in range(1, 10)]

_PAST = 4.0  # Pixels.
_TOLERANCE = 1.5  # Seconds.


class Crossing(NamedTuple):
    line: str | None
    direction: str | None
    time: float


def true_crossings(rows: Iterable[Sequence[float]], times: Sequence[float], width: int) -> Iterator[Crossing]:
    """`rows` are frame, id, x0, y0, x1, y1."""
    sides: defaultdict[tuple[float, str], bool | None] = defaultdict(lambda: None)
    for frame, thing, x0, _, x1, _ in sorted(map(tuple, rows)):
        for line in LINES:
            offset, before = (x0 + x1) / 2 - line.points[0][0] * width, sides[thing, line.name]
            if abs(offset) >= _PAST:
                sides[thing, line.name] = offset > 0
                if before == (offset < 0):
                    yield Crossing(line.name, "left" if offset > 0 else "right", times[int(frame)])


def scores(truths: Sequence[Crossing], found: Sequence[Crossing]) -> dict[str, float]:
    fits = np.reshape(
        [a[:2] == b[:2] and abs(a.time - b.time) <= _TOLERANCE for a in truths for b in found],
        (len(truths), len(found)),
    )
    hits = int(fits[linear_sum_assignment(fits, maximize=True)].sum())
    precision, recall = hits / max(len(found), 1), hits / max(len(truths), 1)
    return {"true": len(truths), "precision": precision, "recall": recall, "F1": 2 * hits / max(sum(fits.shape), 1)}


def frames_of(video: Path) -> Iterator[Frame]:
    """At the working size that a CPU gets."""
    return (picture.frame(Sizing()) for picture in read_pictures(parse_source(str(video)), Sizing(), print))


def observations(frames: Iterable[Frame], agent: Agent) -> Iterator[Observation]:
    pipeline = Pipeline(agent)
    return (Observation.of(frame, frame.time, pipeline.step(frame).fields, agent) for frame in frames)


def score(video: Path, played: Iterable[Observation]) -> dict[str, float]:
    detector, found, times, width = Detector(Rules(WatchSettings(), LINES)), [], [], 0
    for seen in played:
        events = (update.event for update in detector.update(seen) if isinstance(update, Started))
        found += [Crossing(event.zone, event.direction, event.start) for event in events if event.kind is Kind.CROSSED]
        times.append(seen.stamp)
        width = seen.frame.source_size[0]
    rows = json.loads(video.with_name("task.json").read_text(encoding="utf-8"))["boxes"]
    return scores(list(true_crossings(rows, times, width)), found)


def main(arguments: list[str] | None = None) -> None:
    parser = Options(__doc__)
    parser.data()
    options = parser.parse_args(arguments)
    table, new = Table("Crossings"), maker(options.device)
    for video in find(options.data / "walkers", "*/video.mp4"):
        table.add(video.parent.name, score(video, observations(frames_of(video), new())))


if __name__ == "__main__":
    main()
