"""The store, for the server's event loop: one thread writes, and each reader has a connection of its own."""

import asyncio
import logging
import sqlite3
import tempfile
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Concatenate

from ...errors import NotStored
from ..event import Announcement
from . import queries
from .pictures import Pictures
from .schema import connect, connect_to_write
from .writer import Writer

log = logging.getLogger(__name__)

_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class Store:
    """It opens at its first use and tries again at each later one, so a server starts even on a full disk."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.pictures = Pictures(folder / "pictures")
        self.changed = asyncio.Event()  # Replaced each time that it is set, so take it before looking.
        self._path = folder / "events.sqlite"
        self._thread = ThreadPoolExecutor(1, "event-store")
        self._writer: Writer | None = None

    async def write[**P, T](self, change: Callable[Concatenate[Writer, P], T], *args: P.args, **keys: P.kwargs) -> T:
        with self._explained():
            return await asyncio.wrap_future(self._thread.submit(lambda: change(self._open(), *args, **keys)))

    async def read[**P, T](
        self, query: Callable[Concatenate[sqlite3.Connection, P], T], *args: P.args, **keys: P.kwargs
    ) -> T:
        def ask() -> T:
            with closing(connect(self._path)) as db:
                db.execute("BEGIN")
                return query(db, *args, **keys)

        if self._writer is None:
            await self.write(lambda _: None)
        with self._explained():
            return await asyncio.to_thread(ask)

    def notify(self) -> None:
        changed, self.changed = self.changed, asyncio.Event()
        changed.set()

    async def follow(self, position: int) -> AsyncIterator[Announcement]:
        """The journal after a position, for ever. It is read from the disk, so a slow follower costs no memory."""
        while True:
            changed = self.changed
            news = await self.read(queries.announcements, position, 100)
            for announcement in news:
                yield announcement
                position = announcement.position
            if not news:
                await changed.wait()

    async def close(self) -> None:
        def close() -> None:
            if self._writer:
                self._writer.db.close()
            self._writer = None

        await asyncio.wrap_future(self._thread.submit(close))

    def _open(self) -> Writer:
        if self._writer is None:
            try:
                self._writer = self._connect()
            except sqlite3.DatabaseError as error:
                if getattr(error, "sqlite_errorcode", None) not in _DAMAGED:
                    raise
                aside = Path(tempfile.mkdtemp(prefix="damaged-", dir=self.folder))
                for path in (*self.folder.glob("events.sqlite*"), *self.folder.glob("pictures")):
                    path.rename(aside / path.name)
                log.error("The store of events and zones is damaged. It was moved to %s, and starts anew", aside)
                self._writer = self._connect()
        return self._writer

    def _connect(self) -> Writer:
        self.folder.mkdir(0o700, exist_ok=True)
        writer = Writer(connect_to_write(self._path), self.pictures)
        try:
            writer.recover()
        except BaseException:
            writer.db.close()
            raise
        return writer

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.DatabaseError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise NotStored(f"the store of events cannot be used: {cause}") from None
