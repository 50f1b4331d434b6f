"""Which browser may feed a stream. Two cameras at once would look like a cut at every frame."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from ..errors import Conflict

_SILENT_SECONDS = 3.0  # A phone that has dropped off the network leaves its socket open for many minutes.


@dataclass
class Sender:
    name: str | None
    heard_at: float = field(default_factory=time.monotonic)
    replaced: asyncio.Event = field(default_factory=asyncio.Event)


class CameraSeat:
    def __init__(self, on_vacated: Callable[[], None]) -> None:
        self._on_vacated = on_vacated
        self._sender: Sender | None = None

    @property
    def taken(self) -> bool:
        return self._sender is not None and time.monotonic() - self._sender.heard_at < _SILENT_SECONDS

    @contextmanager
    def take(self, name: str | None) -> Iterator[Sender]:
        if old := self._sender:
            same = name is not None and name == old.name
            if self.taken and not same:
                raise Conflict("another browser is already sending its camera to this stream")
            old.replaced.set()
            if not same:
                self._on_vacated()
        self._sender = sender = Sender(name)
        try:
            yield sender
        finally:
            if self._sender is sender:
                self._sender = None
                self._on_vacated()
