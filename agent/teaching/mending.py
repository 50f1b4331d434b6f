"""Asking the click model where a thing is now, given the user's outline and the last ones that it found."""

from collections import deque

import numpy as np

from ..tracking.boxes import Box, bounds, whole
from .asking import Ask
from .windows import cut_out, spread, window_around

_SIDE = 320  # Pixels.
_SURE = 0.5  # The model's estimate of its overlap with the truth, from which an outline is taken.


class Mender:
    """One job at a time uses it, on whichever thread."""

    def __init__(self, frame: np.ndarray, mask: np.ndarray) -> None:
        window = window_around(bounds(mask), whole(mask))
        self._given = {"picture": cut_out(frame, window, _SIDE), "mask": cut_out(mask, window, _SIDE) > 0.5}
        self._given["mask"][_SIDE // 2, _SIDE // 2] |= not self._given["mask"].any()
        self._first: dict[str, np.ndarray] | None = None
        self._recent: deque[dict[str, np.ndarray]] = deque(maxlen=2)
        self._found: dict[str, np.ndarray] = {}

    def find(self, ask: Ask, frame: np.ndarray, window: Box) -> np.ndarray:
        """The thing's mask, which is empty if it is not in the window."""
        self._first = self._first or ask(**self._given)
        memories, pointers = (
            np.stack([m[name] for m in (self._first, *self._recent)]) for name in ("memory", "pointer")
        )
        self._found = found = ask(picture=cut_out(frame, window, _SIDE), memories=memories, pointers=pointers)
        return spread(found["odds"], window, frame.shape[:2]) & bool(found["presence"] > 0 and found["quality"] > _SURE)

    def accept(self) -> None:
        """What it last found was the thing."""
        self._recent.appendleft(self._found)
