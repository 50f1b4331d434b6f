"""Views of the moments at which one thing acted on another, from which `affordance` and `roles` are learned."""

import cv2
import numpy as np

from ..checkpoint import Arrays
from ..models.appearance import grid_for
from ..models.encoder import MULTIPLE
from ..tracking.boxes import grown
from ..tracking.causes import Cause
from .views import MOVERS, make_view

# An actor's outline takes in what it has just pushed or uncovered, so a look needs more sightings to be said to act.
_ACTOR_TRUST = 0.3
_RIM = 4  # Cells around an actor that show what it is not.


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
    history = np.stack([_ACTOR_TRUST * actor, thing, thing * (cause.kind != "pushes")])
    thumbnail = on_grid(picture, 2).transpose(2, 0, 1)
    # While the thing is hidden, the view is no evidence that its like around it are left alone.
    known = 1 if thing.any() else grown(actor > 0, _RIM)
    return make_view(thumbnail, movers, history=history, known=known, size=(height, width), general=general)
