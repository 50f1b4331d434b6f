"""Following movers from frame to frame and through their rests, so that all the poses of one thing are linked.

Everything lies on the appearance grid. The tracker reads motion and colour, never `features`, so that it cannot
confirm their mistakes.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from .regions import MOVERS, Mover, grow

NO_TRACK = 0
_MOST = 10  # Tracks at a time.
_SAME_COLOUR = 0.4  # The largest difference in any channel, against the picture's contrast.
_PROVEN = (8, 2.0)  # A track is a thing once it has moved for this many frames, and this many cells.
_PATIENCE = (3, 60)  # Frames for which an unproven and a proven track may go unseen.


class Followed(NamedTuple):
    """The things of one frame, those that move first. Unused slots are empty, with NO_TRACK."""

    movers: np.ndarray  # MOVERS×H×W: the share of each cell that each covers.
    tracks: np.ndarray
    moving: np.ndarray
    known: np.ndarray  # H×W: false where the masks may be wrong.


@dataclass(eq=False)
class _Track:
    id: int
    cells: np.ndarray  # 2×N rows and columns, which move on by fractions of a cell.
    share: np.ndarray
    colours: np.ndarray
    frames: int = 0
    path: np.ndarray = field(default_factory=lambda: np.zeros(2))
    unseen: int = 0
    rest: int = _PATIENCE[0] + 1  # Frames since it last moved.
    where: np.ndarray = field(init=False)  # The cells as flat indices into this frame.
    visible: np.ndarray = field(init=False)

    @property
    def proven(self) -> bool:
        return self.frames >= _PROVEN[0] and math.hypot(*self.path.tolist()) >= _PROVEN[1]

    @property
    def intact(self) -> bool:
        return bool(np.count_nonzero(self.visible) > 0.7 * self.visible.size)

    @property
    def moving(self) -> bool:
        return self.rest <= _PATIENCE[0]

    def advance(self, colours: np.ndarray, travel: np.ndarray, camera: np.ndarray, tolerance: float) -> None:
        """Moves the mask on as a whole. Over a resting thing, a fast flow is a passer-by's."""
        step = _median(travel.reshape(2, -1).take(self.where, 1, mode="clip"))  # A click may be of another size.
        self.cells = self.cells + (step if self.moving or np.abs(step - camera).max() < 0.1 else camera)
        (rows, columns), (height, width) = np.rint(self.cells).astype(np.intp), colours.shape[1:]
        self.where = np.ravel_multi_index((rows, columns), (height, width), "clip")
        change = np.abs(colours.reshape(3, -1).take(self.where, 1) - self.colours).max(0)
        inside = (self.where == rows * width + columns) & (columns >= 0) & (columns < width)
        self.visible, self.rest = (change < tolerance) & inside, self.rest + 1

    def take(self, share: np.ndarray, colours: np.ndarray) -> None:
        self.where = np.flatnonzero(share > 0)
        self.cells = np.array(np.divmod(self.where, share.shape[1]), float)
        self.share, self.colours = share.take(self.where), colours.reshape(3, -1).take(self.where, 1)
        self.visible = np.ones(len(self.where), bool)


class Tracker:
    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._tracks: list[_Track] = []

    def reset(self) -> None:
        self._tracks = []

    def follow(self, movers: list[Mover], colours: np.ndarray, travel: np.ndarray) -> Followed:
        """`colours` is 3×H×W int16, and `travel` the flow in cells."""
        tolerance, camera = 6 + _SAME_COLOUR * colours[:, ::4, ::4].std(), _median(travel[:, ::4, ::4].reshape(2, -1))
        for track in self._tracks:
            track.advance(colours, travel, camera, tolerance)
        moving: list[_Track] = []
        busy = np.zeros(travel.shape[1:], bool)
        for mover in self._reunited(movers):
            for track in self._claim(mover, colours, moving):
                track.frames, track.path = track.frames + 1, track.path + mover.drift / 4
                track.unseen = track.rest = 0
                moving.append(track)
            busy |= mover.extent
        resting = [track for track in self._tracks if track not in moving]
        for track in resting:
            track.visible &= ~busy.ravel()[track.where]
            track.unseen = 0 if track.proven and track.intact else track.unseen + 1
        self._tracks = [*moving, *(track for track in resting if track.unseen <= _PATIENCE[track.proven])][:_MOST]
        return _masks([track for track in self._tracks if not track.unseen][:MOVERS], busy)

    def adopt(self, share: np.ndarray, colours: np.ndarray) -> int:
        """Starts to follow a thing that the user has pointed out, and returns its track."""
        track = self._start(share, colours)
        track.frames, track.path = _PROVEN[0], np.array([_PROVEN[1], 0])
        return track.id

    def _start(self, share: np.ndarray, colours: np.ndarray) -> _Track:
        track = _Track(int(self._rng.integers(1, 2**62)), share, share, colours)
        track.take(share, colours)
        self._tracks.insert(0, track)
        return track

    def _reunited(self, movers: list[Mover]) -> list[Mover]:
        """Joins movers that touch and were one thing a frame ago: its limbs, or its faces."""
        wholes: list[tuple[_Track | None, Mover]] = []
        for mover in movers:
            share, half = mover.share.ravel(), mover.share.sum() / 2
            home = next((track for track in self._tracks if track.moving and share[track.where].sum() > half), None)
            for k, (track, whole) in enumerate(wholes):
                if home is not None and track is home and (grow(whole.extent) & mover.extent).any():
                    joined = np.maximum(whole.share, mover.share), whole.extent | mover.extent
                    wholes[k] = track, Mover(*joined, whole.drift, whole.speed)
                    break
            else:
                wholes.append((home, mover))
        return [whole for _, whole in wholes]

    def _claim(self, mover: Mover, colours: np.ndarray, taken: list[_Track]) -> list[_Track]:
        """The tracks that make up a mover."""
        share, area = mover.share.ravel(), mover.share.sum()
        shared = {t: np.minimum(share[t.where], t.share).sum() for t in self._tracks if t not in taken}
        inside = [track for track, overlap in shared.items() if overlap > 0.6 * track.share.sum()]
        if len(together := [track for track in inside if track.proven and track.intact]) > 1:
            return together  # Things that have once moved apart are different things, even while one pushes the other.
        fits = {track: overlap / (area + track.share.sum() - overlap) for track, overlap in shared.items()}
        # A moving thing may break into fragments for a frame or two, and none of them should take its place.
        heirs = [t for t, fit in fits.items() if fit > 0.4 or (shared[t] > 0.7 * area and (t.moving or fit > 0.2))]
        heirs = [t for t, fit in fits.items() if t.proven and t.moving and fit > 0.2] or heirs
        if (best := max(heirs, key=fits.__getitem__, default=None)) is None:
            best = self._start(mover.share, colours)
        elif not (best.intact and area < 0.85 * best.share.sum() and mover.speed < 1.5):
            best.take(mover.share, colours)  # But a thing that sets off or stops shows only a part of itself.
        self._tracks = [track for track in self._tracks if track is best or track.proven or track not in inside]
        return [best]


def _median(travel: np.ndarray) -> np.ndarray:
    """Of 2×N flows, in rows and columns. What is too small to be more than the flow's bias counts as rest."""
    step = np.sort(travel[::-1])[:, travel.shape[1] // 2, None]
    return step * (np.abs(step).max() > 0.02)


def _masks(tracks: list[_Track], busy: np.ndarray) -> Followed:
    movers, ids = np.zeros((MOVERS, busy.size), np.float32), np.full(MOVERS, NO_TRACK)
    doubtful = np.zeros(busy.size, bool)
    for slot, track in enumerate(tracks):
        movers[slot, track.where[track.visible]], ids[slot] = track.share[track.visible], track.id
        if not busy.ravel()[track.where].all():
            doubtful[track.where] = True
    covered = movers.any(0).reshape(busy.shape)
    known = covered | ~(busy | grow(doubtful.reshape(busy.shape)))
    moving = np.arange(MOVERS) < sum(track.rest == 0 for track in tracks)
    return Followed(movers.reshape(MOVERS, *busy.shape), ids, moving, known)
