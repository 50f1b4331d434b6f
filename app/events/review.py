"""The events of one recording, for `ownflow run`: a list, its pictures, and a page to review them."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Self

from ..sources import Frame
from .detection.observation import Observation
from .event import Event, picture_names
from .messages import Ended, Filmed, Rules, Started, Update
from .review_page import PICTURES, review_page
from .settings import WatchSettings
from .watcher import Watcher
from .zones import Zone

if TYPE_CHECKING:
    from ownflow.agent import Agent, Fields

NAMES = ("events.jsonl", "review.html", PICTURES)


class Review:
    """Entering replaces earlier files. They are complete on leaving, also after an error."""

    def __init__(
        self, folder: Path, title: str, zones: Sequence[Zone] = (), settings: WatchSettings | None = None
    ) -> None:
        self._folder, self._title, self._zones = folder, title, zones
        self._watcher = Watcher(Rules(settings or WatchSettings(), zones))
        self._events: dict[int, Event] = {}
        self._duration = 0.0

    def __enter__(self) -> Self:
        self._folder.mkdir(parents=True, exist_ok=True)
        for path in self._folder.glob(f"{PICTURES}/*"):
            number = path.name.partition(".")[0]
            if number.isdecimal() and path.name in picture_names(int(number)):
                path.unlink()
        self._write()
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._take(self._watcher.interrupt(for_good=True))
        finally:
            self._write()

    @property
    def count(self) -> int:
        return len(self._events)

    def observe(self, frame: Frame, fields: Fields, agent: Agent) -> None:
        self._duration = frame.time
        self._take(self._watcher.update(Observation.of(frame, frame.time, fields, agent)))

    def _take(self, updates: Iterable[Update]) -> None:
        for update in updates:
            match update:
                case Started(number, facts, stills):
                    self._events[number] = Event.of(facts, id=number, stream=self._title, snapshot=bool(stills))
                    if stills:
                        self._save(picture_names(number).snapshot, stills.snapshot)
                        self._save(picture_names(number).thumbnail, stills.thumbnail)
                case Ended(number, facts):
                    self._amend(number, end=facts.end, score=facts.score)
                case Filmed(number, clip) if clip:
                    self._save(picture_names(number).clip, clip)
                    self._amend(number, clip=True)

    def _amend(self, number: int, **changes: object) -> None:
        self._events[number] = self._events[number].model_copy(update=changes)

    def _save(self, name: str, data: bytes) -> None:
        (self._folder / PICTURES).mkdir(exist_ok=True)
        (self._folder / PICTURES / name).write_bytes(data)

    def _write(self) -> None:
        events = list(self._events.values())
        lines = "".join(f"{event.model_dump_json()}\n" for event in events)
        page = review_page(self._title, events, self._zones, self._duration)
        for name, text in zip(NAMES, (lines, page), strict=False):
            (self._folder / name).write_text(text, "utf-8", "replace")
