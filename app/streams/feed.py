"""The newest frame of one stream, for any number of clients. Nothing is ever queued for a client."""

import asyncio
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import numpy as np
import safetensors.numpy

from ..worker.messages import Frame, Span

Names = frozenset[str]

_NOTHING = (-1, 0)  # As a frame's `seq` and `version`.
_ATTENTION_SECONDS = 1.0  # A client that takes no message for this long no longer has fields made for it.


def to_message(frame: Frame, names: Iterable[str]) -> bytes:
    stamp = {
        "seq": np.array(frame.seq, np.int64),
        "captured_at": np.array(frame.captured_at, np.float64),
        "dt": np.array(frame.dt, np.float64),
    }
    return safetensors.numpy.save({name: frame.arrays[name] for name in names} | stamp)


def _stamp(frame: Frame) -> tuple[int, int]:
    return frame.seq, frame.version


class Subscription:
    def __init__(self, names: Names) -> None:
        self.names = names
        self.seen = _NOTHING
        self.pinned: Span | None = None
        self.attentive_until = 0.0


class Feed:
    """`want` hears which names the attentive clients need between them, or None if there are none.

    `pin` hears which past frames they are looking at.
    """

    def __init__(self, want: Callable[[Names | None], None], pin: Callable[[tuple[Span, ...]], None]) -> None:
        self.pinned: tuple[Span, ...] = ()
        self._pin = pin
        self.wanted: Names | None = None
        self._want = want
        self._subscriptions: set[Subscription] = set()
        self._frame: Frame | None = None
        self._messages: dict[Names, asyncio.Future[bytes]] = {}
        self._news = asyncio.Event()

    @property
    def clients(self) -> int:
        return len(self._subscriptions)

    @contextmanager
    def subscribe(self, names: Names) -> Iterator[Subscription]:
        subscription = Subscription(names)
        self._subscriptions.add(subscription)
        try:
            yield subscription
        finally:
            self._subscriptions.remove(subscription)
            self.pin(subscription, None)
            self._review()

    def change(self, subscription: Subscription, names: Names) -> None:
        """The current frame is sent again, with the new names."""
        subscription.names, subscription.seen = names, _NOTHING
        self._review()
        self._wake()

    def pin(self, subscription: Subscription, span: Span | None) -> None:
        subscription.pinned = span
        pinned = tuple(sorted({each.pinned for each in self._subscriptions if each.pinned}))
        if pinned != self.pinned:
            self.pinned = pinned
            self._pin(pinned)

    def clear(self) -> None:
        self._frame, self._messages = None, {}

    def publish(self, frame: Frame) -> None:
        self._review()
        if self.wanted is not None:
            if self._frame is None or _stamp(self._frame) != _stamp(frame):
                self._messages = {}
            self._frame = frame
            self._wake()

    async def next(self, subscription: Subscription) -> tuple[int, bytes]:
        """The seq and message of the newest frame, as soon as there is one that this client has not had."""
        subscription.attentive_until = float("inf")
        if self.wanted is None or not subscription.names <= self.wanted:
            self._review()
        while not (frame := self._unseen(subscription)):
            await self._news.wait()
        names = subscription.names
        subscription.seen = _stamp(frame)
        subscription.attentive_until = time.monotonic() + _ATTENTION_SECONDS
        if names not in self._messages:
            self._messages[names] = asyncio.get_running_loop().run_in_executor(None, to_message, frame, names)
        return frame.seq, await asyncio.shield(self._messages[names])

    def _unseen(self, subscription: Subscription) -> Frame | None:
        frame = self._frame
        fits = frame and _stamp(frame) > subscription.seen and subscription.names <= frame.arrays.keys()
        return frame if fits else None

    def _review(self) -> None:
        now = time.monotonic()
        attentive = [each.names for each in self._subscriptions if each.attentive_until > now]
        wanted = frozenset().union(*attentive) if attentive else None
        if wanted is None:
            self.clear()
        if wanted != self.wanted:
            self.wanted = wanted
            self._want(wanted)

    def _wake(self) -> None:
        self._news.set()
        self._news = asyncio.Event()
