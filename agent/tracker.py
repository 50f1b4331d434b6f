"""Following taught things while they move, so that their new poses are learned without new clicks."""

import numpy as np

from .views import UNNAMED

_FOLLOWED, _RECOGNISED = 0.55, 0.7


class Tracker:
    def __init__(self) -> None:
        self._names: np.ndarray | None = None  # Each cell's label in the last frame.

    def reset(self) -> None:
        self._names = None

    def start(self, mask: np.ndarray, name: int) -> None:
        self._names = np.where(mask, name, UNNAMED if self._names is None else self._names)

    def name_movers(self, movers: np.ndarray, travel: np.ndarray, seen: np.ndarray) -> np.ndarray:
        """A label for each mover that continues a named one, or that the read-out's `seen` labels mostly cover."""
        carried = np.zeros_like(seen)
        if self._names is not None:
            origins = np.rint(np.indices(seen.shape) - travel[::-1]).astype(int)
            carried = self._names.flat[np.ravel_multi_index(tuple(origins), seen.shape, "clip")]
        names, self._names = np.full(len(movers), UNNAMED), np.zeros_like(seen)
        for k, mask in enumerate(movers > 0.5):
            if mask.any():
                names[k] = _majority(carried[mask], _FOLLOWED) or _majority(seen[mask], _RECOGNISED)
                self._names[mask] = names[k]
        return names


def _majority(names: np.ndarray, share: float) -> int:
    votes = np.bincount(names)
    return int(votes.argmax()) if votes.max() > share * len(names) else UNNAMED
