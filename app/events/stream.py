"""One stream's events, in the server: the other end of its worker's monitor."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from .counts import Counts, counts
from .detection.outages import Outages
from .event import Detection
from .messages import Ended, Filmed, News, Parting, Rules, Started, Update
from .settings import WatchSettings
from .storage import queries
from .storage.intake import Gone, Intake, Origin
from .storage.store import Store
from .storage.writer import Writer
from .zones import Zone

FOR_EVER = 1e14  # Seconds.
_STALE = 60.0  # Seconds. An older picture says nothing of why the camera was lost.


class StreamEvents:
    def __init__(self, name: str, settings: WatchSettings, store: Store, intake: Intake, *, browser: bool) -> None:
        self.name = name
        self.loaded = False  # Whether `rules` has what is stored.
        self.rules = Rules(settings)
        self._store, self._intake = store, intake
        self._tell: Callable[[Rules | None], None] | None = None
        self._origin = Origin(name)
        self._occupancy: Mapping[str, int] = {}
        self._parting: Parting | None = None
        self._finished = asyncio.Event()
        self._outages, self._outage_origin = Outages(expected=not browser), Origin(name)
        self._closed = False

    @property
    def online(self) -> bool:
        return self._outages.online

    def attach(self, tell: Callable[[Rules | None], None]) -> None:
        """A new worker has started."""
        if not self._closed:
            self._tell, self._origin = tell, Origin(self.name)
            tell(self.rules)

    def detach(self) -> None:
        """The worker is gone."""
        if self._tell:
            self.receive(News([], {}, last=True))
            self._tell = None

    def receive(self, news: News) -> None:
        if self._tell is None:
            return
        for update in news.updates:
            self._intake.put(self._origin, update)
            if isinstance(update, Ended):
                self._complete_usual(update.event)
        self._parting = news.parting
        if news.occupancy != self._occupancy:
            self._occupancy = news.occupancy
            self._store.notify()
        if news.last:
            self._intake.put(self._origin, Gone(time.time()))
            self._finished.set()

    def show_state(self, state: str, reason: str | None) -> None:
        """The source's state, or `failed` if the worker has."""
        self._outages.report(state, reason, time.time())
        self.tick()

    def tick(self) -> None:
        before = self._outages.online
        awaiting = bool(before and self._tell and self.rules.settings.pictures and not self._parting)
        if not self._closed and (update := self._outages.update(time.time(), awaiting_pictures=awaiting)):
            for each in self._illustrated(update):
                self._intake.put(self._outage_origin, each)
        if self._outages.online != before:
            self._store.notify()

    def awaits_clip(self, event: int) -> bool:
        return event in [*self._origin.filming.values(), *self._outage_origin.filming.values()]

    async def load(self) -> None:
        def read(writer: Writer) -> Rules:
            zones, usual = queries.zones(writer.db, self.name), queries.usual(writer.db, self.name)
            return replace(self.rules, zones=zones, usual=usual)

        self.rules = await self._store.write(read)  # In turn with the changes, so the newest comes last.
        self.loaded = True
        if self._tell and not self._closed:
            self._tell(self.rules)
        self._store.notify()

    async def zones(self) -> Sequence[Zone]:
        if not self.loaded:
            await self.load()
        return self.rules.zones

    async def set_zones(self, zones: Sequence[Zone]) -> None:
        await self._store.write(Writer.set_zones, self.name, zones)
        await self.load()

    async def counts(self, since: float = 0, until: float = FOR_EVER, step: float | None = None) -> Counts:
        tallies = await self._store.read(queries.tallies, self.name, since, until, step or 2 * FOR_EVER)
        return counts(await self.zones(), tallies, self._occupancy, periods=step is not None)

    async def finish(self) -> None:
        """Has the worker end its events and hand over their clips."""
        self._closed = True
        if self._tell:
            self._finished.clear()
            self._tell(None)
            await self._finished.wait()

    def close(self) -> None:
        self._closed = True
        self.detach()
        self._intake.put(self._outage_origin, Gone(time.time()))

    def _illustrated(self, outage: Started | Ended) -> list[Update]:
        parting = self._parting
        if isinstance(outage, Started) and parting and outage.event.start - parting.stamp < _STALE:
            return [replace(outage, stills=parting.stills), Filmed(outage.number, parting.clip)]
        return [outage]

    def _complete_usual(self, ended: Detection) -> None:
        """An oddity that was marked while it lasted is known in full only at its end."""
        usual = [ended if each.signatures and each.start == ended.start else each for each in self.rules.usual]
        if self._tell and not self._closed and ended.signatures and ended in usual:
            self.rules = replace(self.rules, usual=usual)
            self._tell(self.rules)
