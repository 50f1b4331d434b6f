"""Telling things from scenery by the flow alone, for a camera that travels.

No one motion fits the scenery then, since what is near slides by faster. But scenery stands on the ground, so its
flow can be reached from the frame's border without a jump. A thing's flow is a hill or a hollow in it.
"""

import cv2
import numpy as np

_STRIDE = 4  # Pixels. The flow has little finer detail.
_ROUND = 8  # Steps between checks of whether the flood has come to rest.


def own_flow(flow: np.ndarray, taken: np.ndarray) -> np.ndarray:
    """H×W×2: how far the flow stands out from the scenery's. The border is scenery, except where it is `taken`."""
    size = flow.shape[1::-1]
    cells = -(-size[0] // _STRIDE), -(-size[1] // _STRIDE)
    coarse = cv2.resize(flow, cells)
    land = np.dstack([coarse, -coarse])  # A hollow is a hill of the negative.
    shore = cv2.resize(taken.view(np.uint8), cells) == 0
    shore[1:-1, 1:-1] = False
    level = np.where(shore[..., None], land, land.min((0, 1)))
    for _ in range(sum(cells) // _ROUND):
        before = level
        for _ in range(_ROUND):
            level = cv2.min(cv2.dilate(level, _CROSS), land)
        if cv2.norm(level, before, cv2.NORM_INF) < 0.05:
            break
    hills = land - level
    return cv2.resize(hills[..., :2] - hills[..., 2:], size)


_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
