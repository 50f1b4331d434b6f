"""Recent frames by `seq`, so that a click, a probe or a download can refer to the frame that the user saw."""

import threading
import time
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING

from .. import limits
from ..errors import Conflict
from .archive import ArchivedFields
from .messages import Span, Tick
from .result import Result

if TYPE_CHECKING:
    from ownflow.agent import Fields, Moment

_BACKLOG = 6  # Results that are held as they are. Each has a whole step's tensors.
_INTEREST_SECONDS = 60.0
_NEWEST_SHARE = 0.1  # Of the budget, for the newest frames, whatever else is pinned.
_TRIM_EVERY = 8


@dataclass
class _Entry:
    tick: Tick
    moment: Moment
    result: Result | None  # Without it, the frame can still be clicked on.
    archived_bytes: int = 0

    @property
    def nbytes(self) -> int:
        return self.moment.nbytes + self.archived_bytes

    def drop_fields(self) -> None:
        self.result, self.archived_bytes = None, 0


class History:
    """The learner's thread adds, another archives, and any may read.

    Archiving costs a tenth of a step, so it is done only while somebody shows an interest in past frames.
    """

    def __init__(self) -> None:
        self._entries: dict[int, _Entry] = {}
        self._unarchived: deque[_Entry] = deque()
        self._current: _Entry | None = None
        self._holds: deque[int] = deque(maxlen=limits.HOLDS)
        self._pinned: Sequence[Span] = ()
        self._cleared_at = 0.0
        self._interest_until = 0.0
        self._changed = threading.Condition()

    @property
    def current(self) -> Result | None:
        entry = self._current
        return entry.result if entry else None

    def add(self, result: Result, moment: Moment) -> None:
        centres = [(track["id"], *track["centre"]) for track in result.fields.tracks]
        tick = Tick(result.seq, result.captured_at, result.gauges["health"].get("surprise"), centres)
        entry = _Entry(tick, moment, result)
        with self._changed:
            if result.captured_at <= self._cleared_at:  # Its step was under way.
                return
            if self._current:
                self._unarchived.append(self._current)
            self._entries[result.seq] = self._current = entry
            if len(self._unarchived) > _BACKLOG:
                self._unarchived.popleft().drop_fields()
            if result.seq % _TRIM_EVERY == 0:
                self._trim(result)
            self._changed.notify()

    def revise(self, fields: Fields) -> None:
        """The current frame has new fields."""
        with self._changed:
            if (entry := self._current) and entry.result:
                entry.result = replace(entry.result, fields=fields, version=entry.result.version + 1)

    def clear(self, now: float) -> None:
        """Forget every picture that was captured until `now`."""
        with self._changed:
            self._entries, self._current, self._cleared_at = {}, None, now
            self._unarchived.clear()

    def show_interest(self) -> None:
        with self._changed:
            self._interest_until = time.monotonic() + _INTEREST_SECONDS
            self._changed.notify()

    def wait_for_backlog(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._unarchived and time.monotonic() < self._interest_until)

    def archive_next(self) -> None:
        """Compresses the fields of one frame that a newer one has replaced."""
        with self._changed:
            entry = self._unarchived.popleft() if self._unarchived else None
        if entry and (result := entry.result) and not isinstance(result.fields, ArchivedFields):
            fields = ArchivedFields(result.fields)
            with self._changed:
                entry.result, entry.archived_bytes = replace(result, fields=fields), fields.nbytes

    def hold(self, seq: int) -> None:
        with self._changed:
            self._entry(seq)
            if seq in self._holds:
                self._holds.remove(seq)
            self._holds.append(seq)

    def pin(self, spans: Sequence[Span]) -> None:
        self._pinned = spans

    def moment(self, seq: int | None) -> Moment:
        with self._changed:
            return self._entry(seq).moment

    def result(self, seq: int | None) -> Result:
        with self._changed:
            entry = self._entry(seq)
            if entry.result is None:
                raise self._gone(entry.tick.seq)
            # A copy of a past one, so that what is made of it is not kept.
            return entry.result if entry is self._current else replace(entry.result)

    def held(self) -> list[Span]:
        with self._changed:
            return _spans(seq for seq, entry in self._entries.items() if entry.result)

    def timeline(self, span: Span) -> list[Tick]:
        with self._changed:
            return [entry.tick for seq, entry in self._entries.items() if entry.result and span[0] <= seq <= span[1]]

    def _entry(self, seq: int | None) -> _Entry:
        if self._current is None:
            raise NoFrame("the stream has no frame yet")
        if seq is None:
            return self._current
        if seq not in self._entries:
            raise self._gone(seq)
        return self._entries[seq]

    def _gone(self, seq: int) -> Conflict:
        first, last = self.held()[-1]
        why = "has not come yet" if seq > last else "is no longer held"
        return Conflict(f"frame {seq} {why}; choose one of the frames {first} to {last}")

    def _trim(self, newest: Result) -> None:
        """A frame ages from when the next one replaced it, so that one which a pause showed stays teachable."""
        width, height = newest.size
        budget = min(limits.HISTORY_BYTES * max(width * height / (320 * 240), 1), limits.HISTORY_MOST_BYTES)
        entries, room = self._entries, budget * _NEWEST_SHARE
        spare: list[int] = []
        pinned: list[int] = []
        for (seq, entry), (_, after) in reversed(list(pairwise(entries.items()))):
            old = newest.captured_at - after.tick.captured_at > limits.HISTORY_SECONDS
            back, room = newest.seq - seq, room - entry.nbytes
            if seq in self._holds:
                continue
            if any(first <= seq <= last for first, last in self._pinned):
                pinned.append(seq)
            elif back >= (limits.TIMELINE_FRAMES if old else limits.HISTORY_FRAMES):
                del entries[seq]
            elif room < 0 and back > _BACKLOG:
                spare.append(seq)
        excess = sum(entry.nbytes for entry in entries.values()) - budget
        for seq in reversed(spare):
            if excess > 0:
                excess -= entries[seq].archived_bytes
                entries[seq].drop_fields()
        for seqs, allowed in ((spare, 0.0), (pinned, 2 * budget * _NEWEST_SHARE)):
            while seqs and excess > allowed:
                excess -= entries.pop(seqs.pop()).nbytes


class NoFrame(Conflict):
    """The stream has no picture at all."""


def _spans(seqs: Iterable[int]) -> list[Span]:
    spans: list[Span] = []
    for seq in seqs:
        if spans and spans[-1][1] == seq - 1:
            spans[-1] = spans[-1][0], seq
        else:
            spans.append((seq, seq))
    return spans
