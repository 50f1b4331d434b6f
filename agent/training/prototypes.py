"""What each followed thing has looked like, so that a view of it can be compared with views from other times."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from ..catalogue import FEATURES
from ..replay.views import NO_TRACK
from ..runtime.downloads import download

RIVALS = 24  # Tracks that each mover is told from.
_REMEMBERED = 200  # Tracks: about as many as the replay buffer shows.
_RATE = 0.15  # Per replay of a track: quick, since the features themselves keep changing.


class TrackPrototypes:
    """The running mean of each track's `features`. Replay keeps it current, so it is never saved."""

    def __init__(self) -> None:
        self._means: dict[int, np.ndarray] = {}  # The latest replayed come last.
        self._pending: tuple[np.ndarray, Callable[[], list[np.ndarray]]] | None = None

    def recall(self, tracks: np.ndarray) -> tuple[Tensor, Tensor]:
        """Unit vectors for these tracks, and for the RIVALS that were replayed last. Unknown ones are zero."""
        self._settle()
        blank = np.zeros(FEATURES, np.float32)
        own = np.stack([self._means.get(track, blank) for track in tracks.flat]).reshape(*tracks.shape, -1)
        rivals = np.stack([*[blank] * RIVALS, *self._means.values()][-RIVALS:])
        own, rivals = (x / (np.linalg.norm(x, axis=-1, keepdims=True) + 1e-6) for x in (own, rivals))
        return torch.from_numpy(own), torch.from_numpy(rivals)

    def note(self, tracks: np.ndarray, means: Tensor) -> None:
        """The means are read at the next `recall`, by when the device has finished with them."""
        self._pending = tracks, download(means)

    def _settle(self) -> None:
        if self._pending is not None:
            (tracks, means), self._pending = self._pending, None
            for track, mean in zip(tracks.flat, means()[0].reshape(-1, FEATURES), strict=True):
                if track != NO_TRACK and mean @ mean > 0.05:
                    past = self._means.pop(track, mean)
                    self._means[track] = past + _RATE * (mean - past)
            for track in list(self._means)[:-_REMEMBERED]:
                del self._means[track]
