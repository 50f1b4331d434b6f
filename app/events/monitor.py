"""A worker's part in events. The learner hands over each frame and goes on; other threads do the rest."""

import queue
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

from ..sources import Frame
from .detection.observation import Observation
from .detection.usual import signatures
from .messages import News, Rules, Update
from .watcher import Watcher

if TYPE_CHECKING:
    from ownflow.agent import Agent, Fields

_BACKLOG = 32  # Frames, each of which holds its decoded picture.
_SILENCE = 5.0  # Seconds without a frame after which events end and clips are cut, unless the camera is slow.


class Monitor:
    def __init__(self, send: Callable[[News], None]) -> None:
        self._send = send
        self._sender = ThreadPoolExecutor(1, "send-events")  # A busy server must not make us miss frames.
        self._inbox: queue.SimpleQueue[Observation | Rules | None] = queue.SimpleQueue()
        self._accepted: list[Any] = []
        self._watcher: Watcher | None = None
        self._occupancy: dict[str, int] = {}
        self._failure: Exception | None = None
        threading.Thread(target=self._run, name="watch", daemon=True).start()

    def configure(self, rules: Rules | None) -> None:
        """From any thread. None ends all events, and stops watching."""
        if rules:
            self._accepted = signatures(rules.usual)
        self._inbox.put(rules)

    def observe(self, frame: Frame, fields: Fields, agent: Agent) -> None:
        """From the learner's thread, after each step. Raises what has stopped the watching, so that it restarts."""
        if self._failure:
            raise self._failure
        if getattr(agent, "accepted", None) != self._accepted:
            agent.accepted = self._accepted
        if self._inbox.qsize() < _BACKLOG:
            self._inbox.put(Observation.of(frame, frame.captured_at, fields, agent))

    def _run(self) -> None:
        try:
            self._watch()
        except Exception as error:
            self._failure = error

    def _watch(self) -> None:
        last, interval = time.monotonic(), 0.0
        while True:
            try:
                word = self._inbox.get(timeout=max(_SILENCE, 3 * interval))
            except queue.Empty:
                self._report(self._watcher.interrupt() if self._watcher else [])
                continue
            if word is None:
                watcher, self._watcher = self._watcher, None
                self._report(watcher.interrupt(for_good=True) if watcher else [], last=True)
            elif isinstance(word, Rules):
                self._watcher = self._watcher or Watcher(word)
                self._report(self._watcher.detector.configure(word))
            elif self._watcher:
                interval, last = min(time.monotonic() - last, 60), time.monotonic()
                self._report(self._watcher.update(word))

    def _report(self, updates: Sequence[Update], *, last: bool = False) -> None:
        occupancy = self._watcher.detector.occupancy if self._watcher else {}
        if updates or last or occupancy != self._occupancy:
            self._occupancy = occupancy
            self._sender.submit(self._send, News(updates, occupancy, last))
