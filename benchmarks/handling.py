"""The affordance fields on real footage at first sight, beside MOG2 and the controls.

handled  Play a video of handled/tasks.json, cut, and show its frame three times without learning. The average precision
         of the largest `affordance` channel for the mask, and its mean inside less its mean outside. The controls
         that need a past are given each pixel's mean over the video. Then one of the things is named by role with a
         click, and by look: F1 on the others
apart    The share of frames with a value over .3 anywhere, where nothing touches
roles    The mean of each role in a few model-labelled boxes, on still frames shown after the clip
cost     The CPU time of finding contacts, as a share of Farnebäck's on the same frames, at three sizes
"""

import json
import time
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from ownflow.agent.catalogue import ROLES, STRIDE
from ownflow.agent.tracking.contacts import Contacts
from ownflow.agent.tracking.tracks import Tracker
from ownflow.app.baselines import grey, yardstick

from .conditions import CONDITIONS, Take, takes
from .controls import FootageTraces, average_precision
from .harness import Maker, Options, Table, maker, read_video
from .scores import confusion, f1, on_pixels
from .teaching import innermost

if TYPE_CHECKING:
    from ownflow.agent import Agent

_CLIP_SIZE = (368, 208)
_LIT = 0.3
_LONGEST = {"people": 300}  # Frames to play of a clip.
_TIMED = slice(180, 260)  # Frames of `bottles`, in which a hand comes, lifts a bottle and goes.
_APART = {"walkers/campus-road": None, "movers/highway": 900}  # With the frames to play.
_BOXES = {  # A frame, and a box within the thing at the clips' size.
    "bottles": {"hand": (697, (150, 28, 172, 48)), "bottle": (1188, (176, 110, 196, 160))},
    "blocks": {"hand": (63, (165, 70, 215, 120)), "block": (101, (160, 141, 174, 155))},
    "people": {"person": (121, (205, 70, 235, 130)), "table": (0, (200, 50, 230, 62))},
}


def play(agent: Agent, source: Iterable[Take], size: tuple[int, int] | None = None) -> FootageTraces:
    traces = FootageTraces()
    for take in source:
        frame = take.frame if size is None else cv2.resize(take.frame, size, interpolation=cv2.INTER_AREA)
        traces.update(agent.step(frame, time=take.time))
    return traces


def show(agent: Agent, frame: np.ndarray) -> Mapping[str, np.ndarray]:
    agent.cut()
    return [agent.step(frame, learn=False) for _ in range(3)][-1]


def _still(video: Path, number: int, size: tuple[int, int]) -> np.ndarray:
    *_, frame = read_video(video, size, number + 1)
    return frame


def lit_things(
    fields: Mapping[str, np.ndarray], traces: FootageTraces, truth: np.ndarray
) -> dict[str, dict[str, float]]:
    """`truth` is 255 on the things, and 128 where nothing is judged."""
    maps = {"ownflow": fields["affordance"].max(2), "constant": np.ones_like(fields["parts"][..., 0])}
    maps |= {"parts": fields["parts"][..., 1:].max(2)} | traces.means()
    maps = {name: on_pixels(cells, STRIDE, truth.shape) for name, cells in maps.items()}
    judged = truth != 128
    return {
        "AP": {name: average_precision(x[judged], truth[judged] == 255) for name, x in maps.items()},
        "margin": {name: float(x[truth == 255].mean() - x[truth == 0].mean()) for name, x in maps.items()},
    }


def taught_by_one(agent: Agent, frame: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    """A click on the largest thing. Its own pixels are not scored."""
    _, things, sizes, _ = cv2.connectedComponentsWithStats((truth == 255).view(np.uint8))
    clicked = things == 1 + sizes[1:, cv2.CC_STAT_AREA].argmax()
    scored, figures = (truth != 128) & ~clicked, {}
    for way in ("role", "look"):
        show(agent, frame)
        agent.teach("handled", *innermost(clicked), by=way)
        marked = show(agent, frame)["labels"] > 0
        figures[f"by {way}"] = float(f1(confusion(truth[scored] == 255, marked[scored], 2))[1])
        agent.forget("handled")
    return figures


def handled(make: Maker, data: Path) -> None:
    table, lessons = Table("Handled things"), {}
    for name, task in json.loads((data / "handled/tasks.json").read_text(encoding="utf-8")).items():
        truth, video, agent = cv2.imread(str(data / f"handled/{name}.png"), 0), data / task["video"], make()
        assert truth is not None
        size = truth.shape[1], truth.shape[0]
        traces, frame = play(agent, takes(video), size), _still(video, task["frame"], size)
        for measure, figures in lit_things(show(agent, frame), traces, truth).items():
            table.add(name, figures, measure)
        lessons[name] = taught_by_one(agent, frame, truth)
    table = Table("One click on a handled thing: F1 on the others")
    for name, figures in lessons.items():
        table.add(name, figures)


def apart(make: Maker, data: Path, conditions: list[str]) -> None:
    table = Table("No contact: the share of frames that are lit")
    for name, frames in _APART.items():
        for condition in conditions:
            agent, traces, peaks = make(), FootageTraces(), []
            for take in CONDITIONS[condition](takes(data / name / "video.mp4", frames)):
                traces.update(fields := agent.step(take.frame, time=take.time))
                peaks.append([x.max() for x in (fields["interaction"], *traces.now.values())])
            shares = (np.array(peaks) > _LIT).mean(0)
            table.add(Path(name).name, dict(zip(["ownflow", *traces.now], shares, strict=True)), condition)


def roles(make: Maker, data: Path) -> None:
    table = Table("Roles")
    for clip, things in _BOXES.items():
        video, agent = data / f"clips/{clip}.mp4", make()
        play(agent, takes(video, _LONGEST.get(clip)), _CLIP_SIZE)
        for thing, (number, (x0, y0, x1, y1)) in things.items():
            frame = _still(video, number, _CLIP_SIZE)
            found = on_pixels(show(agent, frame)["roles"], STRIDE, frame.shape)[y0:y1, x0:x1].mean((0, 1))
            table.add(clip, dict(zip(ROLES, found, strict=True)), thing)


def cost(make: Maker, data: Path) -> None:
    """The flow is found once, at the clips' size, and enlarged."""
    table, agent = Table("The cost of contacts"), make()
    frames = list(read_video(data / "clips/bottles.mp4", _CLIP_SIZE, _TIMED.stop))[_TIMED]
    flows = [agent.step(frame, learn=False)["flow"] for frame in frames]
    cv2.setNumThreads(1)
    for scale in (1, 2, 4):
        enlarged, spent = partial(cv2.resize, dsize=None, fx=scale, fy=scale), 0.0
        contacts = Contacts(tracker := Tracker())
        for frame, flow in zip(map(enlarged, frames), (enlarged(flow * scale) for flow in flows), strict=True):
            held, before = _timed(contacts.carry, frame, flow, {})
            spent += before + _timed(contacts.update, tracker.update(frame, flow, 1 / 30, held), 1 / 30)[1]
        pair = [grey(enlarged(frame)) for frame in frames[-2:]]
        each, unit = spent / len(frames), min(_timed(yardstick, *pair)[1] for _ in range(3))
        table.add(f"{frame.shape[1]}×{frame.shape[0]}", {"ms": 1000 * each, "of Farnebäck": each / unit})


def _timed[T](function: Callable[..., T], *arguments: object) -> tuple[T, float]:
    start = time.thread_time()
    return function(*arguments), time.thread_time() - start


def main(arguments: list[str] | None = None) -> None:
    parser = Options(__doc__)
    parser.data()
    parser.subset("--rows", ["handled", "apart", "roles", "cost"])
    parser.subset("--conditions", CONDITIONS, ["plain"])
    parser.add_argument("--without-models", action="store_true", help="as if no pretrained model could be found")
    options = parser.parse_args(arguments)
    make = maker(options.device)
    if options.without_models:
        make = partial(make, models=options.data)
    if "handled" in options.rows:
        handled(make, options.data)
    if "apart" in options.rows:
        apart(make, options.data, options.conditions)
    if "roles" in options.rows:
        roles(make, options.data)
    if "cost" in options.rows:
        cost(make, options.data)


if __name__ == "__main__":
    main()
