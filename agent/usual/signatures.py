"""What an oddity was like, so that its like can be known again: accepted by the user, or by recurring.

A signature is one vector, and several are the rows of a matrix.
"""

import math
from typing import Any

import numpy as np

from .looks import WIDTHS

CUES = ("speed", "direction", "place", "look")
FORMAT = 1
SIZE = 11 + WIDTHS["trunk"]

_CUES = np.s_[..., :4]  # 1 for each cue that found it odd.
_START, _END = np.s_[..., 4:6], np.s_[..., 6:8]  # The corners of where it has been, in fractions of the frame.
_SPEED = np.s_[..., 8]  # Its highest, over the usual top speed.
_HEADING = np.s_[..., 9:11]
_LOOK = np.s_[..., 11:]  # The way in which it differs from what is known.

_NEAR = 0.12  # Of the frame's side.
_HABITS = 32
_APART = 10.0  # Seconds of absence that end an occasion.
_SOONEST = 120.0  # Seconds from one counted occasion to the next, so that to come and go for a while is no habit.
_OFTEN = 4.5  # Occasions, as they fade, that make a habit.
_LIKE = 0.3  # The cosine above which two looks differ from the known in the same way.


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9)


def sign(cues: np.ndarray, box: np.ndarray, speed: float, heading: np.ndarray, look: np.ndarray) -> np.ndarray:
    return np.concatenate([cues, box, [speed], _unit(heading), _unit(look), np.zeros(WIDTHS["trunk"] - len(look))])


def near(known: np.ndarray, signature: np.ndarray, margin: float) -> np.ndarray:
    return np.maximum(signature[_START] - known[_END], known[_START] - signature[_END]).max(-1) <= margin


def explains(known: np.ndarray, signature: np.ndarray) -> np.ndarray:
    """For each known signature, the cues in which this one is no odder."""
    close = near(known, signature, _NEAR)
    alike = (
        signature[_SPEED] <= 1.3 * known[_SPEED],
        close & (_unit(known[_HEADING]) @ _unit(signature[_HEADING]) > 0.5),
        close,
        _unit(known[_LOOK]) @ _unit(signature[_LOOK]) > _LIKE,
    )
    return (known[_CUES] > 0) & np.stack(alike, -1)


def extended(earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
    """One signature for two sights of the same thing."""
    both = np.maximum(earlier, later)
    both[_START] = np.minimum(earlier, later)[_START]
    for part in (_HEADING, _LOOK):
        both[part] = 0.98 * earlier[part] + _unit(later[part])
    return both


def to_json(signature: np.ndarray) -> dict[str, Any]:
    return {"format": FORMAT, "values": signature.round(3).tolist()}


def from_json(given: Any) -> np.ndarray:
    try:
        signature = np.array(given["values"], float)
        fits = given["format"] == FORMAT and signature.shape == (SIZE,) and np.abs(signature).max() < 1e9
    except (LookupError, TypeError, ValueError, OverflowError):
        fits = False
    if not fits:
        raise ValueError(f"expected an oddity's signature of format {FORMAT}, got {given!r:.100}")
    return signature


class Habits:
    """Counts the occasions on which like oddities came. One occasion counts once, however long it lasts."""

    def __init__(self) -> None:
        self.signatures = np.zeros((_HABITS, SIZE))
        self.occasions = np.zeros(_HABITS)
        self._absent, self._uncounted = np.full((2, _HABITS), math.inf)  # Seconds.

    def formed(self) -> np.ndarray:
        return self.signatures[self.occasions >= _OFTEN]

    def meet(self, signature: np.ndarray, cue: int) -> None:
        """Notes an oddity, which is chiefly odd in `cue`."""
        matches = explains(self.signatures, signature)[:, cue] * self.occasions
        if not matches[index := matches.argmax()]:
            index = self.occasions.argmin()
            self.signatures[index], self.occasions[index], self._uncounted[index] = signature, 1, 0
        elif self._absent[index] > _APART and self._uncounted[index] > _SOONEST:
            self.occasions[index] += 1
            self._uncounted[index] = 0
        elif self.occasions[index] <= 1:
            self.signatures[index] = extended(self.signatures[index], signature)
        self._absent[index] = 0

    def wait(self, seconds: float, horizon: float) -> None:
        self._absent += seconds
        self._uncounted += seconds
        self.occasions *= math.exp(-seconds / horizon)
