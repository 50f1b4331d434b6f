"""Lasting changes to the scene: a thing that lies where nothing was, and one that is gone from where it lay."""

from dataclasses import dataclass, replace
from itertools import count
from typing import Literal

import cv2
import numpy as np

from .background import ODD, Background
from .boxes import Box, grown, pieces, reframed, whole
from .registration import Registration

_INTERVAL = 0.7  # Seconds between looks.
_STEADY = 1.3  # Seconds for which a colour must last to count.
_KNOWN = 3.0  # Seconds for which a place must first look the same. A plain thing that passes is gone sooner.
_FAINT = 20  # The edge strength below which neither picture shows a thing.
_ABSORBED = 600.0  # Seconds after which a change is part of the scene.
_LEAST = 24  # Pixels.
_SQUARE = np.ones((3, 3), np.uint8)
_keys = count(1)


@dataclass(frozen=True, eq=False)
class Change:
    kind: Literal["left", "taken"]
    key: int  # The same for as long as the change lasts.
    box: Box
    track: int | None  # The one that was last there: the thing itself, or what carried it.
    seconds: float
    picture: np.ndarray  # The whole scene in RGB with the thing at rest, at the tracker's own size.
    mask: np.ndarray  # The thing in that picture.


class Changes:
    """Works in the background's coordinates."""

    def __init__(self, picture: np.ndarray) -> None:
        shape = picture.shape[:2]
        self._before, self._latest = picture.copy(), picture.copy()
        self._steady = np.zeros(shape, np.float32)  # Seconds for which each pixel has looked as in `_latest`.
        self._seen, self._changed = np.zeros(shape, bool), np.zeros(shape, bool)
        self._visitors = np.zeros(shape, np.int32)
        self._waited = 0.0
        self.found: list[Change] = []

    def due(self, seconds: float) -> bool:
        self._waited += seconds
        return self._waited >= _INTERVAL

    def look(self, picture: np.ndarray, background: Background, busy: np.ndarray, ids: np.ndarray) -> None:
        """Nothing counts as steady where it is `busy`. `ids` are those of the tracks."""
        seconds, self._waited = self._waited, 0.0
        np.copyto(self._visitors, ids, where=ids > 0)
        same = (cv2.blur(background.oddness(picture, self._latest), (3, 3)) < ODD) & ~busy
        cv2.copyTo(picture, (~same).view(np.uint8), self._latest)
        self._steady = (self._steady + np.float32(seconds)) * same
        steady = self._steady > _STEADY
        differs = (cv2.GaussianBlur(background.oddness(picture, self._before), (3, 3), 0) > 1.2 * ODD) & self._seen
        self._changed = differs & (steady | self._changed)
        usual = steady & ~grown(self._changed, 2) & (ids == 0)
        cv2.copyTo(picture, usual.view(np.uint8), self._before)
        self._seen |= usual & (self._steady > _KNOWN)
        regions = cv2.morphologyEx(cv2.medianBlur(self._changed.view(np.uint8), 3), cv2.MORPH_CLOSE, _SQUARE)
        earlier, self.found = self.found, []
        for box, piece in pieces(regions.view(bool), _LEAST):
            known = max(earlier, key=lambda change: (change.box & box).area, default=None)
            if known and known.box.meets(box):
                earlier.remove(known)
                known = replace(known, seconds=known.seconds + seconds)
                if not steady[box.window][piece].all() or known.box == box:
                    self._keep(known, picture)
                    continue
            elif np.count_nonzero(steady[box.window] & piece) < 0.9 * np.count_nonzero(piece):
                continue
            else:
                known = None
            self._judge(box, piece, known, picture)

    def move(self, registration: Registration) -> None:
        """Takes on the frame's coordinates."""
        self._before, self._latest = registration.to_frame(self._before), registration.to_frame(self._latest)
        self._seen, self._changed = registration.to_frame(self._seen), registration.to_frame(self._changed)
        self._steady = registration.to_frame(self._steady) * self._seen

    def _judge(self, box: Box, piece: np.ndarray, known: Change | None, picture: np.ndarray) -> None:
        frame = whole(picture)
        mask, window = reframed(piece, box, frame), (box.grown(3) & frame).window
        now, before = picture[window], self._before[window]
        edges = edge_strength(now, mask[window]), edge_strength(before, mask[window])
        if box.area > frame.area / 3 or max(edges) < _FAINT or _relit(now, before, mask[window]):
            self._absorb(mask, picture)
            return
        left = edges[0] > edges[1]
        kind: Literal["left", "taken"] = "left" if left else "taken"
        ids, counts = np.unique(self._visitors[box.window][piece], return_counts=True)
        track = int(ids[counts.argmax()]) or None
        if known and known.kind == kind:
            key, seconds, track = known.key, known.seconds, known.track or track
        else:
            key, seconds = next(_keys), _STEADY
        at_rest = cv2.cvtColor(picture if left else self._before, cv2.COLOR_YCrCb2RGB)
        self._keep(Change(kind, key, box, track, seconds, at_rest, mask), picture)

    def _keep(self, change: Change, picture: np.ndarray) -> None:
        if change.seconds > _ABSORBED:
            self._absorb(change.mask, picture)
        else:
            self.found.append(change)

    def _absorb(self, mask: np.ndarray, picture: np.ndarray) -> None:
        mask = grown(mask, 2)
        self._before[mask], self._changed[mask] = picture[mask], False


def edge_strength(picture: np.ndarray, mask: np.ndarray) -> float:
    """The mean contrast along a mask's outline. It is high in a picture that shows the thing."""
    outline = cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_GRADIENT, _SQUARE)
    return sum(cv2.mean(cv2.morphologyEx(picture, cv2.MORPH_GRADIENT, _SQUARE), outline))


def _relit(now: np.ndarray, before: np.ndarray, mask: np.ndarray) -> bool:
    """Whether the same texture shows in both, as it does under a patch of light or shade."""
    inner = ~grown(~mask, 2)
    if np.count_nonzero(inner) < _LEAST:
        return False
    a, b = (cv2.Laplacian(cv2.blur(picture[..., 0], (3, 3)), cv2.CV_32F)[inner] for picture in (now, before))
    return bool(a @ b > 0.6 * np.sqrt((a @ a) * (b @ b)))
