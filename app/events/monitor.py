"""A worker's part in events. The learner hands over each frame and goes on; other threads do the rest."""

import logging
import queue
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from ..sources import Frame
from .detection.observation import Observation
from .detection.usual import signatures
from .messages import News, Parting, Rules, Update
from .watcher import Watcher

if TYPE_CHECKING:
    from ownflow.agent import Agent, Fields

log = logging.getLogger(__name__)

_BACKLOG = 32  # Frames, each of which holds its decoded picture.
# Seconds without a frame, unless the camera is slow,
_PAUSE = 1.5  # after which the last pictures are handed over, in time for an `offline` event,
_SILENCE = 5.0  # and then after which events end and clips are cut.
_SLOWEST = 60.0  # Seconds between frames. A longer wait was an outage.
_REST = 10.0  # Seconds after a failure, so that one that recurs cannot flood the log or the store.


class Monitor:
    def __init__(self, send: Callable[[News], None]) -> None:
        self._send = send
        self._sender = ThreadPoolExecutor(1, "send-events")  # A busy server must not make us miss frames.
        self._inbox: queue.SimpleQueue[Observation | Rules | None] = queue.SimpleQueue()
        self._accepted: list[Any] = []
        self._given = WeakKeyDictionary["Agent", list[Any]]()  # A reset or an upload brings another agent.
        self._rules: Rules | None = None
        self._occupancy: dict[str, int] = {}
        self._parting: Parting | None = None
        self._observed, self._interval = time.monotonic(), 0.0
        threading.Thread(target=self._run, name="watch", daemon=True).start()

    def configure(self, rules: Rules | None) -> None:
        """From any thread. None ends all events, and stops watching."""
        if rules:
            self._accepted = signatures(rules.usual)
        self._inbox.put(rules)

    def observe(self, frame: Frame, fields: Fields, agent: Agent) -> None:
        """From the learner's thread, after each step."""
        if self._given.get(agent) is not (accepted := self._accepted):
            agent.accepted = self._given[agent] = accepted
        if self._inbox.qsize() < _BACKLOG:
            self._inbox.put(Observation.of(frame, frame.captured_at, fields, agent))

    def _run(self) -> None:
        while True:
            while self._rules is None:
                if isinstance(word := self._inbox.get(), Rules):
                    self._rules = word
            try:
                self._watch(Watcher(self._rules))
            except Exception:
                log.exception("Looking for events has failed, and starts again in %g s", _REST)
                self._sender.submit(self._send, News([], {}, last=True))
                time.sleep(_REST)

    def _watch(self, watcher: Watcher) -> None:
        while (word := self._next(watcher)) is not None:
            if isinstance(word, Rules):
                self._rules = word
                self._report(watcher, watcher.detector.configure(word), self._parting)
            else:
                now = time.monotonic()
                self._observed, self._interval = now, min(now - self._observed, _SLOWEST)
                self._report(watcher, watcher.update(word), None)
        self._rules = None
        self._sender.submit(self._send, News(watcher.interrupt(for_good=True), {}, last=True))

    def _next(self, watcher: Watcher) -> Observation | Rules | None:
        with suppress(queue.Empty):
            return self._inbox.get(timeout=max(_PAUSE, 1.25 * self._interval))
        self._report(watcher, [], self._parting or watcher.recorder.parting())
        with suppress(queue.Empty):
            return self._inbox.get(timeout=max(_SILENCE - _PAUSE, 1.75 * self._interval))
        self._report(watcher, watcher.interrupt(), self._parting)
        return self._inbox.get()

    def _report(self, watcher: Watcher, updates: Sequence[Update], parting: Parting | None) -> None:
        occupancy = watcher.detector.occupancy
        if updates or occupancy != self._occupancy or parting is not self._parting:
            self._occupancy, self._parting = occupancy, parting
            self._sender.submit(self._send, News(updates, occupancy, parting))
