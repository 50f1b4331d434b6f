"""Following a clicked thing while it moves, so that its new poses are learned without new clicks."""

import numpy as np

from .views import UNNAMED

_PATIENCE = 15  # Frames for which a thing is followed without being seen to move.


class Tracker:
    """Only a click starts a track. One started by recognition would store its mistakes as lessons."""

    def __init__(self) -> None:
        self._tracks: dict[int, tuple[np.ndarray, int]] = {}  # By label: the mask, and the frames since it moved.

    def __bool__(self) -> bool:
        return bool(self._tracks)

    def reset(self) -> None:
        self._tracks = {}

    def start(self, mask: np.ndarray, name: int) -> None:
        """The click also ends any other track that claimed this thing."""
        self._tracks = {key: track for key, track in self._tracks.items() if not (track[0] & mask).any()}
        self._tracks[name] = mask, 0

    def name_movers(self, movers: np.ndarray, travel: np.ndarray) -> np.ndarray:
        """The label of each mover that continues a track."""
        masks, names = movers > 0.5, np.full(len(movers), UNNAMED)
        origins = np.rint(np.indices(masks.shape[1:]) - travel[::-1]).astype(int)
        cells = np.ravel_multi_index(tuple(origins), masks.shape[1:], "clip")
        tracks = {}
        for name, (mask, lost) in self._tracks.items():
            carried = mask.flat[cells]
            mine = (masks & carried).sum((1, 2)) > 0.5 * masks.sum((1, 2))
            found = masks[mine].any(0)
            if found.sum() > 0.5 * carried.sum():
                names[mine], tracks[name] = name, (found, 0)
            elif lost < _PATIENCE:
                tracks[name] = carried, lost + 1
        self._tracks = tracks
        return names
