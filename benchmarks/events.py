"""What events cost, and how many are raised where nothing happens.

pages: milliseconds for a page of 100 from a million stored events, as JSON, by filter.
footage: the alarms of a new agent on ordinary comings and goings, all of them false, and the CPU time of finding
events and recording their pictures, as a share of the learner's on the same frames.
"""

import asyncio
import random
import statistics
import tempfile
import time
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from ownflow.agent import Agent
from ownflow.app.events.detection.observation import Observation
from ownflow.app.events.event import Detection, Event, Kind
from ownflow.app.events.messages import Rules, Started
from ownflow.app.events.settings import WatchSettings
from ownflow.app.events.storage import queries
from ownflow.app.events.storage.store import Store
from ownflow.app.events.storage.writer import Writer
from ownflow.app.events.watcher import Watcher
from ownflow.app.events.zones import parse_zones
from ownflow.app.pipeline import Pipeline
from ownflow.app.sources import Frame

from .crossings import frames_of
from .harness import Options, Table, find, maker

ORDINARY = ("walkers/*/video.mp4", "movers/*/video.mp4", "clips/people.*", "clips/cars.*", "clips/signing.*")
ALARMS = (Kind.LEFT, Kind.TAKEN, Kind.BLOCKED, Kind.HANDLED, Kind.UNUSUAL)

_ZONES = parse_zones(["line=0.5,0,0.5,1", "area=0,0.5,0.4,0.5,0.4,1,0,1"])
_FIRST, _SPAN = 1.8e9, 14 * 86400  # The stored events' times, in seconds.
_SHARES = {Kind.CROSSED: 600, Kind.INSIDE: 200, Kind.SEEN: 150, Kind.UNUSUAL: 30, Kind.HANDLED: 19, Kind.LEFT: 1}
_FILTERS: dict[str, dict[str, Any]] = {
    "the oldest": {},
    "the newest": {"order": "newest"},
    "one camera, newest": {"stream": "camera7", "order": "newest"},
    "a rare kind": {"kind": ["left"]},
    "camera, kind and label": {"stream": "camera7", "kind": ["handled"], "label": "label3"},
    "no match": {"kind": ["blocked"]},
    "the last hour": {"since": _FIRST + _SPAN - 3600},
    "a week ago, newest": {"until": _FIRST + _SPAN / 2 + 1, "order": "newest"},
    "a label in one second": {"label": "label3", "since": _FIRST + _SPAN / 2, "until": _FIRST + _SPAN / 2 + 1},
}
_REPEATS = 20


def fill(writer: Writer, count: int) -> None:
    """From 16 cameras, each with 4 zones and 8 labels."""
    chance = random.Random(0)
    with writer.db:
        for number, kind in enumerate(chance.choices(list(_SHARES), list(_SHARES.values()), k=count)):
            start = _FIRST + _SPAN * number / count
            event = Detection(
                kind=kind,
                start=start,
                end=start + 2,
                box=(10, 20, 50, 90),
                size=(320, 240),
                track=number,
                label=f"label{chance.randrange(8)}" if kind is Kind.SEEN or chance.random() < 0.3 else None,
                zone=f"zone{chance.randrange(4)}" if kind in (Kind.CROSSED, Kind.INSIDE) else None,
                direction="left" if kind is Kind.CROSSED else None,
            )
            writer.insert(f"camera{chance.randrange(16)}", event)


async def pages(folder: Path, count: int) -> None:
    store, table, page = Store(folder), Table(f"A page of {count:,} events, in ms", 1), TypeAdapter(list[Event])
    await store.write(fill, count)
    for name, wanted in _FILTERS.items():
        times, processor = [], time.process_time()
        for _ in range(_REPEATS):
            began = time.perf_counter()
            page.dump_json(await store.read(queries.page, queries.Filter(**wanted)))
            times.append(1000 * (time.perf_counter() - began))
        spent = 1000 * (time.process_time() - processor) / _REPEATS
        table.add(name, {"median": statistics.median(times), "slowest": max(times), "CPU": spent})
    await store.close()


def watch(frames: Iterable[Frame], agent: Agent) -> dict[str, float]:
    """With a line and an area, so that there is much to record."""
    pipeline, watcher, kinds = Pipeline(agent), Watcher(Rules(WatchSettings(), _ZONES)), Counter[Kind]()
    learning = watching = seconds = 0.0
    for frame in frames:
        began, seconds = time.process_time(), frame.time  # A step runs on threads of its own.
        fields = pipeline.step(frame).fields
        stepped = time.process_time()
        updates = watcher.update(Observation.of(frame, frame.time, fields, agent))
        learning, watching = learning + stepped - began, watching + time.process_time() - stepped
        kinds.update(update.event.kind for update in updates if isinstance(update, Started))
    cost = {"recorded": kinds.total(), "cost, %": 100 * watching / learning}
    return {"seconds": seconds} | {str(kind): kinds[kind] for kind in ALARMS} | cost


def main(arguments: list[str] | None = None) -> None:
    parser = Options(__doc__)
    parser.data()
    parser.subset("--parts", ["pages", "footage"])
    parser.count("--events", 1_000_000, "how many are stored")
    options = parser.parse_args(arguments)
    if "pages" in options.parts:
        with tempfile.TemporaryDirectory() as folder:
            asyncio.run(pages(Path(folder), options.events))
    if "footage" in options.parts:
        table, new = Table("Ordinary footage", 1), maker(options.device)
        for video in (video for pattern in ORDINARY for video in find(options.data, pattern)):
            name = video.parent.name if video.stem == "video" else video.stem
            table.add(name, watch(frames_of(video), new()))


if __name__ == "__main__":
    main()
