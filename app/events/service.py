"""The server's part in events: all its streams, the store, and delivery."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..errors import NotStored
from .delivery.courier import Courier
from .settings import EventSettings
from .storage.intake import Intake
from .storage.retention import prune
from .storage.store import Store
from .storage.writer import Writer
from .stream import StreamEvents

log = logging.getLogger(__name__)

_TIDY_SECONDS = 5.0
_STOP_SECONDS = 0.5  # For each of three stages.


class Events:
    def __init__(self, settings: EventSettings, folder: Path) -> None:
        self.store = Store(folder)
        self.streams: dict[str, StreamEvents] = {}
        self._settings = settings
        self._intake = Intake(self.store)
        self._couriers: list[Courier] = []
        self._tasks: set[asyncio.Task[None]] = set()
        if settings.mqtt:  # Their libraries load only for those who use them.
            from .delivery.mqtt import Mqtt

            self._couriers.append(Mqtt(settings, self.store, self.streams))
        if settings.webhook:
            from .delivery.webhook import Webhook

            self._couriers.append(Webhook(settings, self.store))

    @property
    def problems(self) -> list[str]:
        """What keeps events from being stored or delivered now."""
        problems = self._intake.problem, self.store.pictures.problem, *(each.problem for each in self._couriers)
        return [problem for problem in problems if problem]

    def start(self) -> None:
        for job in (*(courier.run() for courier in self._couriers), self._intake.run(), self._tick(), self._tidy()):
            self._spawn(job)

    async def stop(self) -> None:
        """Call while the workers still run, so that their last clips are kept."""
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*(each.finish() for each in self.streams.values())), _STOP_SECONDS)
        for stream in self.streams.values():
            stream.close()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._intake.drained.wait(), _STOP_SECONDS)
        for task in self._tasks:
            task.cancel()
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=_STOP_SECONDS)
        await self.store.close()

    def add(self, name: str, *, browser: bool = False) -> StreamEvents:
        stream = StreamEvents(name, self._settings.for_worker(), self.store, self._intake, browser=browser)
        self.streams[name] = stream
        self._spawn(self._load(stream))
        return stream

    async def remove(self, name: str, *, returns: bool = False) -> None:
        """Deletes its events and their pictures. Its zones, counts and marks go too, unless it `returns`."""
        self.streams.pop(name).close()
        self.store.notify()
        self._intake.drop(name)
        while await self.store.write(Writer.discard, "subject IN (SELECT id FROM subjects WHERE stream = ?)", name):
            pass
        if not returns:
            await self.store.write(Writer.forget, name)

    async def delete(self, event: int) -> None:
        await self.store.write(Writer.delete, event)
        self.store.notify()

    async def set_usual(self, event: int, usual: bool) -> None:
        change: Callable[[Writer, int], str] = Writer.mark_usual if usual else Writer.unmark_usual
        if stream := self.streams.get(await self.store.write(change, event)):
            await stream.load()

    def _spawn(self, job: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(job)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _load(self, stream: StreamEvents) -> None:
        try:
            await stream.load()
        except NotStored as error:
            log.error("%s: has no zones for now, because %s", stream.name, error)
        while not stream.loaded:
            await asyncio.sleep(1)
            with suppress(NotStored):
                await stream.load()

    async def _tick(self) -> None:
        while True:
            await asyncio.sleep(0.5)
            for stream in self.streams.values():
                stream.tick()

    async def _tidy(self) -> None:
        while True:
            with suppress(NotStored):  # The intake says so, once an event is affected.
                while await self.store.write(prune, self._settings, time.time()):
                    pass
                await self.store.write(Writer.note_alive)
            await asyncio.sleep(_TIDY_SECONDS)
