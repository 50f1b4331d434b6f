"""Recent frames by `seq`, so that a click can refer to the frame that the user saw."""

import threading
from collections import OrderedDict
from itertools import islice
from typing import Generic, TypeVar

from .. import limits
from ..errors import Conflict

T = TypeVar("T")


class History(Generic[T]):
    """A frame ages from when the next one replaced it, so a paused stream stays teachable, also after a step."""

    def __init__(self) -> None:
        self._recent: OrderedDict[int, tuple[float, T]] = OrderedDict()
        self._held: OrderedDict[int, T] = OrderedDict()
        self._lock = threading.Lock()

    def add(self, seq: int, moment: T, time: float) -> None:
        with self._lock:
            self._recent[seq] = (time, moment)
            while len(self._recent) > 2:
                _, (replaced_at, _) = islice(self._recent.values(), 2)
                if len(self._recent) <= limits.HISTORY_FRAMES and time - replaced_at <= limits.HISTORY_SECONDS:
                    break
                self._recent.popitem(last=False)

    def hold(self, seq: int) -> None:
        moment = self.find(seq)
        with self._lock:
            self._held[seq] = moment
            self._held.move_to_end(seq)
            if len(self._held) > limits.HOLDS:
                self._held.popitem(last=False)

    def find(self, seq: int) -> T:
        with self._lock:
            if seq in self._held:
                return self._held[seq]
            if seq in self._recent:
                return self._recent[seq][1]
            if not self._recent:
                raise Conflict(f"frame {seq} is not held: the stream has no frame yet")
            span = f"{next(iter(self._recent))} to {next(reversed(self._recent))}"
        raise Conflict(f"frame {seq} is not held; click on one of the frames {span}")
