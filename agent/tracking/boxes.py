"""Rectangles of whole pixels, and the windows that they cut from pictures."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np


class Box(NamedTuple):
    """`x1` and `y1` lie just outside."""

    x0: int
    y0: int
    x1: int
    y1: int

    @property
    def width(self) -> int:
        return self.x1 - self.x0

    @property
    def height(self) -> int:
        return self.y1 - self.y0

    @property
    def area(self) -> int:
        return max(self.x1 - self.x0, 0) * max(self.y1 - self.y0, 0)

    @property
    def centre(self) -> complex:
        return complex(self.x0 + self.x1, self.y0 + self.y1) / 2

    @property
    def window(self) -> tuple[slice, slice]:
        return slice(self.y0, self.y1), slice(self.x0, self.x1)

    def within(self, outer: "Box") -> tuple[slice, slice]:
        """Its window on an array that covers `outer`."""
        return slice(self.y0 - outer.y0, self.y1 - outer.y0), slice(self.x0 - outer.x0, self.x1 - outer.x0)

    def shifted(self, dx: int, dy: int) -> "Box":
        return Box(self.x0 + dx, self.y0 + dy, self.x1 + dx, self.y1 + dy)

    def scaled(self, factor: int) -> "Box":
        return Box(*(side * factor for side in self))

    def grown(self, margin: int) -> "Box":
        return Box(self.x0 - margin, self.y0 - margin, self.x1 + margin, self.y1 + margin)

    def __and__(self, other: "Box") -> "Box":
        return Box(max(self.x0, other.x0), max(self.y0, other.y0), min(self.x1, other.x1), min(self.y1, other.y1))

    def __or__(self, other: "Box") -> "Box":
        return Box(min(self.x0, other.x0), min(self.y0, other.y0), max(self.x1, other.x1), max(self.y1, other.y1))

    def meets(self, other: "Box") -> bool:
        return self.x0 < other.x1 and other.x0 < self.x1 and self.y0 < other.y1 and other.y0 < self.y1

    def holds(self, other: "Box") -> bool:
        return self.x0 <= other.x0 and other.x1 <= self.x1 and self.y0 <= other.y0 and other.y1 <= self.y1


def meetings(boxes: Sequence[Box]) -> list[list[int]]:
    """For each box, the indices of the others that it meets."""
    x0, y0, x1, y1 = np.reshape(boxes, (-1, 4)).T
    before = (x0[:, None] < x1) & (y0[:, None] < y1)
    np.fill_diagonal(before, False)
    return [row.nonzero()[0].tolist() for row in before & before.T]


def whole(picture: np.ndarray) -> Box:
    return Box(0, 0, picture.shape[1], picture.shape[0])


def bounds(mask: np.ndarray, within: Box | None = None) -> Box:
    """Of a boolean mask, which covers `within` or the frame."""
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    return Box(x, y, x + width, y + height).shifted(*(within or (0, 0))[:2])


def reframed(array: np.ndarray, old: Box, new: Box) -> np.ndarray:
    """What covered `old`, cut or padded with zeros to cover `new`."""
    if old == new:
        return array
    result = np.zeros((new.height, new.width, *array.shape[2:]), array.dtype)
    if old.meets(new):
        shared = old & new
        result[shared.within(new)] = array[shared.within(old)]
    return result


def grown(mask: np.ndarray, margin: int) -> np.ndarray:
    return cv2.dilate(mask.view(np.uint8), np.ones((2 * margin + 1,) * 2, np.uint8)).view(bool)


def filled(mask: np.ndarray) -> np.ndarray:
    """Without holes."""
    contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return cv2.drawContours(np.zeros(mask.shape, np.uint8), contours, -1, 1, cv2.FILLED).view(bool)


def pieces(mask: np.ndarray, least: int, within: Box | None = None) -> Iterator[tuple[Box, np.ndarray]]:
    """The box and mask of each connected region of at least `least` pixels, with its holes left open."""
    left, top = (within or (0, 0))[:2]
    contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    for contour in contours:
        x, y, width, height = cv2.boundingRect(contour)
        if width * height >= least:
            inside = np.zeros((height, width), np.uint8)
            cv2.drawContours(inside, [contour], 0, 1, cv2.FILLED, offset=(-x, -y))
            piece = inside.view(bool) & mask[y : y + height, x : x + width]
            if np.count_nonzero(piece) >= least:
                yield Box(x, y, x + width, y + height).shifted(left, top), piece
