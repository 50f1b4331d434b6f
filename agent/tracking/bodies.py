"""A thing that has acted or been acted on, followed as one piece even where the tracker sees two things as one."""

import cv2
import numpy as np

from .boxes import bounds, grown, reframed, whole
from .causes import alike, attached
from .layer import median
from .scenery import Sight, despeckled, differ

_UNLIKE = 0.5  # The share of its cells that have changed when a body is lost.
_REFRESH = 0.2  # Per frame, of its remembered colours, so that it may turn and pass through shade.
_GROWTH = 8  # Cells that it may gain in a frame on each side.


class Body:
    """Its mask and colours stay as they were first seen, and lie `offset` cells from where it is now."""

    def __init__(self, mask: np.ndarray, colours: np.ndarray) -> None:
        self._frame, self._box = whole(mask), bounds(mask)
        self._mask, self._colours = mask[self._box.window], colours[self._box.window]
        self.offset = self.velocity = 0j  # With the camera's motion.
        self.lost = not self._box.area

    def mask(self, offset: complex | None = None) -> np.ndarray:
        """On the whole grid: where it is, or where it would be at another offset."""
        offset = self.offset if offset is None else offset
        return reframed(self._mask, self._box.shifted(round(offset.real), round(offset.imag)), self._frame)

    def follow(self, colours: np.ndarray, flow: np.ndarray) -> None:
        if self.lost:
            return
        for _ in range(2):  # The flow lies on the new frame, so it is read where the body is expected.
            if not (mask := self.mask(self.offset + self.velocity)).any():
                break
            self.velocity = median(flow[mask])
        self.offset += self.velocity
        box = self._box
        middle = box.centre + self.offset - (0.5 + 0.5j)
        seen = cv2.getRectSubPix(colours, (box.width, box.height), (middle.real, middle.imag))
        self.lost = not mask.any() or np.mean(differ(seen, self._colours)[self._mask]) > _UNLIKE
        self._colours = cv2.addWeighted(self._colours, 1 - _REFRESH, seen, _REFRESH, 0)

    def grow(self, sight: Sight, scenery: np.ndarray, shift: complex) -> None:
        """Takes in what else has come `shift` with it from the `scenery`. A start shows only a plain thing's edges."""
        mask = self.mask()
        box = bounds(mask).grown(_GROWTH) & self._frame
        middle, size, window = box.centre - (0.5 + 0.5j), (box.width, box.height), box.window
        mask, here, flow = mask[window], sight.colours[window], sight.flow[window]
        before = cv2.getRectSubPix(scenery, size, ((middle - shift).real, (middle - shift).imag))
        fits = despeckled(alike(flow, median(flow[mask])) & ~differ(here, before))
        vacated = cv2.getRectSubPix(sight.odd.view(np.uint8), size, ((middle - shift).real, (middle - shift).imag)) > 0
        edges = cv2.morphologyEx(here[..., 0], cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > 12
        found = attached(mask | (fits & (sight.odd[window] | vacated | (edges & grown(mask, _GROWTH)))), mask)
        contours, _ = cv2.findContours(found.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        cv2.drawContours(found.view(np.uint8), contours, -1, (1,), cv2.FILLED)
        own = bounds(found, box)
        self._mask, self._colours = found[own.within(box)], here[own.within(box)]
        whole_cells = complex(round(self.offset.real), round(self.offset.imag))
        self._box, self.offset = own.shifted(-int(whole_cells.real), -int(whole_cells.imag)), whole_cells
