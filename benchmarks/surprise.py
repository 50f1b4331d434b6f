"""Per-frame AUROC of `surprise` for rare events, beside frame differencing and OpenCV's MOG2.

A top spins, a biscuit swings and a ladybird runs in a circle, all steadily. About every 75 frames a thing
appears, or the ladybird stops or reverses. Every method scores a frame by the mean of the top 1% of its map.
The positives are the frames on which an event starts. The negatives are all the others, but for the one on
which the newcomer vanishes or the ladybird sets off again. The first fifth of the frames is not scored.
MOG2 gives a mask, whose top 1% is full whenever that much moves, so the mask's area is scored as well. So is the
frame's own score, the `surprise` gauge.
"""

from cmath import rect
from collections import defaultdict
from collections.abc import Iterator, Mapping
from enum import Enum
from itertools import count, cycle, islice
from math import pi, sin

import cv2
import numpy as np

from ownflow.agent import Agent
from ownflow.agent.scenes import Sensor, Shot, looks
from ownflow.agent.scenes.stage import Pose, Sprite, Stage

from .harness import Options, Table, maker
from .scores import auroc, difference, peak
from .streams import SIZE

_SPELL = 20  # The frames for which a newcomer stays, or the ladybird stands.
_OFFSTAGE = 1000 + 0j
_VACANCIES = (-128 - 10j, -30 - 92j, 128 - 92j, 130 + 94j, 45 + 0j)


class Event(Enum):
    NONE = "none"
    APPEARS = "appears"
    STOPS = "stops"
    REVERSES = "reverses"
    ENDS = "ends"


RARE = (Event.APPEARS, Event.STOPS, Event.REVERSES)


def _events(rng: np.random.Generator) -> Iterator[Event]:
    for event in cycle(RARE):
        yield from [Event.NONE] * int(rng.integers(40, 80))
        yield event
        if event is not Event.REVERSES:
            yield from [*[Event.NONE] * (_SPELL - 1), Event.ENDS]


def clockwork(seed: int = 0) -> Iterator[tuple[Shot, Event]]:
    rng, sensor = np.random.default_rng(seed), Sensor(2, seed)
    stage = Stage(SIZE, looks.table(SIZE, 1, seed))
    cast = ((looks.spinning_top, 30), (looks.biscuit, 20), (looks.ladybird, 20), (looks.button, 17))
    sprites = [Sprite.painted(look, radius) for look, radius in cast]
    angle, rate, running, newcomer = rng.uniform(0, 2 * pi), 0.05, True, _OFFSTAGE
    for time, event in zip(count(), _events(rng)):
        match event:
            case Event.APPEARS:
                newcomer = _VACANCIES[rng.integers(len(_VACANCIES))]
            case Event.STOPS:
                running = False
            case Event.REVERSES:
                rate = -rate
            case Event.ENDS:
                running, newcomer = True, _OFFSTAGE
        angle += rate * running
        poses = (
            Pose(-105 - 70j, rect(1, 0.15 * time)),
            Pose(-85 + 78j + 35 * sin(0.12 * time)),
            Pose(45 + rect(66, angle), rect(1, angle + pi / 2)),
            Pose(newcomer),
        )
        yield sensor(stage.shoot(list(zip(sprites, poses, strict=True)))), event


def frame_scores(seed: int, agents: Mapping[str, Agent], frames: int) -> dict[str, dict[Event, list[float]]]:
    """Each method's scores of the frames, by what happened on them."""
    mog2, previous = cv2.createBackgroundSubtractorMOG2(detectShadows=False), None
    scores: dict[str, dict[Event, list[float]]] = defaultdict(lambda: defaultdict(list))
    for index, (shot, event) in enumerate(islice(clockwork(seed), frames)):
        maps = {name: agent.step(shot.frame, learn=name == "learning")["surprise"] for name, agent in agents.items()}
        maps["MOG2"] = mog2.apply(shot.frame)
        if previous is not None and index >= frames // 5:
            maps["differencing"] = difference(previous, shot.frame)
            for name, heat in maps.items():
                scores[name][event].append(peak(heat))
            for name, agent in agents.items():
                scores[f"{name}'s gauge"][event].append(agent.gauges()["health"]["surprise"])
            scores["MOG2's area"][event].append(float(maps["MOG2"].mean()))
        previous = shot.frame
    return scores


def main() -> None:
    options = Options(__doc__)
    options.subset("--agents", ["learning", "frozen"], ["learning"])
    options.seeds(3)
    options.count("--frames", 1500, "in each scene", least=400)
    args = options.parse_args()
    make, table = maker(args.device), Table("Surprise, AUROC")

    for seed in args.seeds:
        for name, scores in frame_scores(seed, {name: make() for name in args.agents}, args.frames).items():
            positives = {"all": [score for event in RARE for score in scores[event]]}
            positives |= {event.value: scores[event] for event in RARE}
            figures = {kind: auroc(values, scores[Event.NONE]) for kind, values in positives.items()}
            table.add(f"seed {seed}", figures, name)
    table.means()


if __name__ == "__main__":
    main()
