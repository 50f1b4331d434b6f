"""A thing's surroundings, stretched to a square, and the way back to the frame."""

import cv2
import numpy as np

from ..tracking.boxes import Box

_MARGIN, _LEAST_MARGIN = 0.25, 6  # On each side: this share of the thing's size, and these pixels.


def window_around(box: Box, frame: Box, wider: float = 1) -> Box:
    """A thin thing gets a margin by its length too, so that it is not stretched out of recognition."""
    longest = max(box.width, box.height)
    x, y = (round(wider * (_MARGIN * max(side, longest / 2) + _LEAST_MARGIN)) for side in (box.width, box.height))
    return Box(box.x0 - x, box.y0 - y, box.x1 + x, box.y1 + y) & frame


def cut_out(picture: np.ndarray, window: Box, side: int) -> np.ndarray:
    piece = picture[window.window]
    if (step := min(window.width, window.height) // (2 * side)) > 1:
        piece = piece[step // 2 :: step, step // 2 :: step]
    piece = piece.astype(np.float32) if piece.dtype == bool else piece
    return cv2.resize(
        piece, (side, side), interpolation=cv2.INTER_AREA if min(piece.shape[:2]) > 1.5 * side else cv2.INTER_LINEAR
    )


def spread(odds: np.ndarray, window: Box, size: tuple[int, ...]) -> np.ndarray:
    """The frame's mask of where a window's odds are positive."""
    mask = np.zeros(size, bool)
    mask[window.window] = cv2.resize(odds, (window.width, window.height)) > 0
    return mask
