"""Following movers from frame to frame, so that one click names a thing in all its poses."""

import numpy as np

from .views import NO_TRACK, UNNAMED

_OVERLAP = 0.5  # Intersection over union with the track's last region, carried by the flow.
_PATIENCE = 15  # Frames for which a track waits for its thing to be seen moving again.


class Tracker:
    """Only a click names a track. One named by recognition would store its mistakes as lessons."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._cells: np.ndarray | None = None  # 2×H×W: each cell's track, and the frames that it may still wait.
        self._names: dict[int, int] = {}

    def reset(self) -> None:
        self._cells, self._names = None, {}

    def follow(self, masks: np.ndarray, travel: np.ndarray) -> np.ndarray:
        """The track of each of K masks in a new frame."""
        if self._cells is not None:
            origins = np.rint(np.indices(travel.shape[1:]) - travel[::-1]).astype(int)
            tracks, patience = self._cells.reshape(2, -1)[
                :, np.ravel_multi_index(tuple(origins), masks.shape[1:], "clip")
            ]
            self._cells = np.stack([np.where(patience > 0, tracks, NO_TRACK), patience - 1])
        return np.array([self._claim(mask) if mask.any() else NO_TRACK for mask in masks])

    def name(self, mask: np.ndarray, name: int) -> int:
        """Names the track of a region of the latest frame, and returns it."""
        track = self._claim(mask)
        self._names[track] = name
        return track

    def names(self, tracks: np.ndarray) -> np.ndarray:
        return np.array([self._names.get(track, UNNAMED) for track in tracks])

    def _claim(self, mask: np.ndarray) -> int:
        if self._cells is None:
            self._cells = np.zeros((2, *mask.shape), np.int64)
        tracks, patience = self._cells
        candidates, shared = np.unique(tracks[mask], return_counts=True)
        track = int(candidates[shared.argmax()])
        region = tracks == track
        if track != NO_TRACK and shared.max() > _OVERLAP * (region | mask).sum():
            tracks[region] = NO_TRACK
        else:
            track = int(self._rng.integers(1, 2**62))
        tracks[mask], patience[mask] = track, _PATIENCE
        return track
