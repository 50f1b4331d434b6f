"""The `interaction` field, painted from the marks that contacts have left."""

from collections.abc import Sequence

import cv2
import numpy as np

from ..catalogue import PARTS
from ..tracking.interaction import Imprint


def paint(imprints: Sequence[Imprint], parts: np.ndarray) -> np.ndarray:
    """h×w×PARTS². A whole thing counts as being of the part that covers most of it."""
    field = np.zeros((*parts.shape[:2], PARTS**2), np.float32)

    def on_grid(mask: np.ndarray) -> np.ndarray:
        return cv2.resize(mask.astype(np.float32), parts.shape[1::-1], interpolation=cv2.INTER_AREA).clip(0, 1)

    for value, where, *things in imprints:
        i, j = (1 + np.tensordot(on_grid(thing), parts[..., 1:], 2).argmax() for thing in things)
        channel = field[..., i * PARTS + j]
        np.maximum(channel, value * on_grid(where), out=channel)
    return field
