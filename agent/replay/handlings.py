"""Views of the moments at which one thing acted on another, from which `affordance` and `roles` are learned."""

import cv2
import numpy as np

from ..checkpoint import Arrays
from ..models.appearance import grid_for
from ..models.encoder import MULTIPLE
from ..tracking.causes import Cause
from .views import MOVERS, make_view


def handling_view(cause: Cause, general: np.ndarray | None) -> Arrays:
    """Its movers are the thing and its actor. `general` holds the features of the cause's picture."""
    picture = cause.sight.picture
    height, width = picture.shape[:2]
    below, right = -height % MULTIPLE, -width % MULTIPLE
    rows, columns = grid_for(height + below, width + right)

    def on_grid(image: np.ndarray, cell: int) -> np.ndarray:
        padded = cv2.copyMakeBorder(cv2.resize(image, (width, height)), 0, below, 0, right, cv2.BORDER_REPLICATE)
        return cv2.resize(padded, (cell * columns, cell * rows), interpolation=cv2.INTER_AREA)

    movers = np.zeros((MOVERS, rows, columns), np.float32)
    thing, actor = movers[:2] = [on_grid(mask.astype(np.float32), 1).clip(0, 1) for mask in (cause.thing, cause.actor)]
    history = np.stack([actor, thing, thing * (cause.kind != "pushes")])
    thumbnail = on_grid(picture, 2).transpose(2, 0, 1)
    return make_view(thumbnail, movers, history=history, size=(height, width), general=general)
