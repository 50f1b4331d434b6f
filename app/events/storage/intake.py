"""Updates on their way into the store. They wait in order while the disk is full."""

import asyncio
import logging
from collections import deque
from dataclasses import dataclass, field, replace

from ...errors import NotStored
from ..messages import Counted, Ended, Filmed, Started, Update
from .store import Store
from .writer import Writer

log = logging.getLogger(__name__)

_RETRY_SECONDS = 1.0
_WITH_PICTURES = 200  # Updates that may wait with their pictures,
_MOST = 50_000  # and at all.


@dataclass
class Origin:
    """One life of a watcher, and the ids of its unfinished events, by the numbers that it gave them."""

    stream: str
    lasting: dict[int, int] = field(default_factory=dict)
    filming: dict[int, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Gone:
    """The watcher will say no more, so its events end at this time."""

    time: float


class Intake:
    def __init__(self, store: Store) -> None:
        self.problem: str | None = None
        self.drained = asyncio.Event()
        self._store = store
        self._waiting: deque[tuple[Origin, Update | Gone]] = deque()
        self._arrived = asyncio.Event()

    def put(self, origin: Origin, update: Update | Gone) -> None:
        if len(self._waiting) >= _MOST and isinstance(update, Started | Counted):
            return
        if len(self._waiting) >= _WITH_PICTURES:
            match update:
                case Started():
                    update = replace(update, stills=None)
                case Filmed():
                    update = replace(update, clip=None)
        self._waiting.append((origin, update))
        self._arrived.set()
        self.drained.clear()

    def drop(self, stream: str) -> None:
        self._waiting = deque(each for each in self._waiting if each[0].stream != stream)

    async def run(self) -> None:
        while True:
            while self._waiting:
                await self._store_first()
            self.problem = None
            self.drained.set()
            self._arrived.clear()
            await self._arrived.wait()

    async def _store_first(self) -> None:
        first = self._waiting[0]
        try:
            await self._store.write(_apply, *first)
        except NotStored as error:
            if self.problem is None:
                log.error("New events wait in memory, because %s", error)
            self.problem = f"new events wait in memory, because {error}"
            await asyncio.sleep(_RETRY_SECONDS)
            return
        if self.problem:
            log.info("Events are stored again")
        self.problem = None
        if self._waiting and self._waiting[0] is first:
            self._waiting.popleft()
        self._store.notify()


def _apply(writer: Writer, origin: Origin, update: Update | Gone) -> None:
    """Safe to repeat after a failure."""
    match update:
        case Started(number, event, stills):
            stored = writer.start(origin.stream, event, stills)
            if event.end is None:
                origin.lasting[number] = stored
            if stills:
                origin.filming[number] = stored
        case Ended(number, event) if number in origin.lasting and event.end is not None:
            writer.end(origin.lasting[number], event.end, event)
            del origin.lasting[number]
        case Filmed(number, clip) if number in origin.filming:
            if clip:
                writer.add_clip(origin.filming[number], clip)
            del origin.filming[number]
        case Counted(event):
            writer.count(origin.stream, event)
        case Gone(time):
            for stored in origin.lasting.values():
                writer.end(stored, time)
            origin.lasting.clear()
            origin.filming.clear()
