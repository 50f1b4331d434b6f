"""What the destinations share: a place in the journal that outlives a restart, and patience."""

import asyncio
import logging
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from typing import NoReturn

from ...errors import NotStored, UserError
from ..event import Announcement, Kind
from ..storage import queries
from ..storage.store import Store
from ..storage.writer import Writer

log = logging.getLogger(__name__)

_DELAYS = (0.5, 1.0, 2.0, 5.0, 5.0, 10.0)


class Undelivered(UserError):
    """The destination is out of reach, or refuses."""


class Courier(ABC):
    """Each announcement is sent at least once, in order. `key` names the stored place, and `title` has no secret."""

    def __init__(self, key: str, title: str, store: Store, kinds: Collection[Kind]) -> None:
        self.problem: str | None = None
        self._key, self._title, self._store, self._kinds = key, title, store, kinds
        self._position: int | None = None
        self._failures = 0

    async def run(self) -> NoReturn:
        while True:
            try:
                if self._position is None:
                    self._position = await self._store.write(self._resume)
                await self._connect()
            except* (Undelivered, NotStored) as errors:
                problem = f"events wait for {self._title}: {errors.exceptions[0]}"
                if problem != self.problem:
                    log.warning("%s", problem[0].upper() + problem[1:])
                self.problem = problem
            await asyncio.sleep(_DELAYS[min(self._failures, len(_DELAYS) - 1)])
            self._failures += 1

    @abstractmethod
    async def _connect(self) -> None:
        """Calls `_deliver`, until that fails."""

    async def _deliver(self, send: Callable[[Announcement], Awaitable[None]]) -> None:
        assert self._position is not None
        async for announcement in self._store.follow(self._position):
            if announcement.kind in self._kinds:
                await send(announcement)
                self._reached()
            self._position = announcement.position
            with suppress(NotStored):  # At worst it is sent again after a restart.
                await self._store.write(Writer.set_mark, self._key, self._position)

    def _reached(self) -> None:
        if self.problem:
            log.info("Reached %s again", self._title)
        self.problem, self._failures = None, 0

    def _resume(self, writer: Writer) -> int:
        """A new destination is not sent the past."""
        position: int | None = queries.mark(writer.db, self._key)
        if position is None:
            writer.set_mark(self._key, position := queries.position_after(writer.db, None))
        return position
