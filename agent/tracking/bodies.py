"""A thing that has acted or been acted on, followed as one piece even where the tracker sees two things as one."""

import cv2
import numpy as np

from .boxes import bounds, reframed, whole
from .causes import alike, attached, centre, hull, moved
from .layer import median
from .scenery import Sight, despeckled, differ

_UNLIKE = 0.5  # The share of its cells that have changed when a body is lost.
_MARGIN = 5  # Cells by which it may widen in a frame.
_REFRESH = 0.3  # Per frame, of its remembered colours, so that it may turn and pass through shade.


class Body:
    """Its mask and colours stay as they were first seen, and lie `offset` cells from where it is now."""

    def __init__(self, mask: np.ndarray, colours: np.ndarray) -> None:
        self._frame, self._box = whole(mask), bounds(mask)
        self._mask, self._colours = mask[self._box.window], colours[self._box.window]
        self.offset = self.velocity = 0j  # With the camera's motion.
        self.lost = not self._box.area

    @property
    def area(self) -> int:
        return int(np.count_nonzero(self._mask))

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
        self.lost = (
            not mask.any()
            or np.mean(differ(*(cv2.blur(x, (3, 3)) for x in (seen, self._colours)))[self._mask]) > _UNLIKE
        )
        self._colours = cv2.addWeighted(self._colours, 1 - _REFRESH, seen, _REFRESH, 0)

    def grow(self, sight: Sight, scenery: np.ndarray, shift: complex) -> None:
        """Takes in what else has come `shift` with it from the `scenery`. A start shows only a plain thing's edges."""
        mask = self.mask()
        fits = despeckled(alike(sight.flow, median(sight.flow[mask])) & ~differ(sight.colours, moved(scenery, shift)))
        fits &= _lane(mask, shift)
        # Plain ground fits too, but only a thing changes both the place that it leaves and the one that it comes to.
        telling = attached(fits, mask) & despeckled(sight.odd & moved(sight.odd, shift))
        if telling.any():
            mask = attached(mask | (fits & hull(telling | mask, 0)), mask)
            box, cells = bounds(mask), complex(round(self.offset.real), round(self.offset.imag))
            self._mask, self._colours = mask[box.window], sight.colours[box.window]
            self._box, self.offset = box.shifted(-int(cells.real), -int(cells.imag)), cells


def _lane(mask: np.ndarray, course: complex) -> np.ndarray:
    """The band along a course through a mask. Only in that direction can a thing move without showing it."""
    middle, ahead = centre(mask), course / (abs(course) + 1e-6) * sum(mask.shape)
    start, end = ((round(point.real), round(point.imag)) for point in (middle - ahead, middle + ahead))
    width = round(np.count_nonzero(mask) ** 0.5 * 0.7) + 2 * _MARGIN
    return cv2.line(np.zeros(mask.shape, np.uint8), start, end, (1,), width).view(bool)
