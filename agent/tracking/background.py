"""What is usual at each place: its colour, how much that varies, and how fast it moves."""

import cv2
import numpy as np

from .boxes import grown
from .registration import Registration

_MEMORY = 10.0  # Seconds.
_FLOOR = (2.0, 1.3, 1.3)  # The least deviation of luma and chroma: compression alone does as much.
_CONTRAST = 0.05  # And this share of the contrast nearby, since an edge never stays quite in place.
_SHADE = 0.03  # And this share of the brightness.
_SETTLED = 0.5  # Seconds after which an odd colour that no thing accounts for is the background's.
_CELL = 8  # Pixels on a side of the cells in which the light is measured.
_LOOK = 0.13  # Seconds of watching that count as one look.
WARM = 12  # Looks after which the picture changes slowly.
RESTLESS = 0.2  # The usual speed of water or leaves, in pixels a frame.
UNIT = 8  # The `oddness` of a colour that lies one usual deviation away.
ODD = 4 * UNIT  # That at which a colour is as likely a thing's as the background's.
_HUE_KEPT = 20  # The most oddness of chroma that a shadow causes.
_SHADED = 18  # The most that a shadow's luma counts for.


class Background:
    """Every picture here is in the background's coordinates, and in YCrCb under the background's light."""

    known: np.ndarray  # Where it has been seen.
    young: np.ndarray  # Where only briefly.

    def __init__(self, frame: np.ndarray) -> None:
        shape = frame.shape[:2]
        self._mean = cv2.cvtColor(frame, cv2.COLOR_RGB2YCrCb).astype(np.float32)
        self._deviation = np.full((*shape, 3), 1.0, np.float32)
        self._count = np.ones(shape, np.float32)  # Looks at each pixel since it was last forgotten.
        self._odd_for = np.zeros(shape, np.float32)
        self.speed = np.zeros(shape, np.float32)
        self.looks = 1
        self._publish()
        self._weigh()

    def relit(self, frame: np.ndarray, clear: np.ndarray) -> np.ndarray:
        """An RGB frame under the background's light, which is measured where the view is `clear`."""
        cells = self._cells.shape[1::-1]
        ratio = cv2.divide(self._cells, _coarse(frame, cells), scale=64)
        usable = cv2.resize((~grown(~(clear & self.known), 2)).view(np.uint8), cells).view(bool)
        if np.count_nonzero(usable) > 16:
            if not usable.all():
                weight = usable.astype(np.float32)
                sums = cv2.blur(np.dstack([ratio * weight[..., None], weight]), (9, 9)) + 1e-3 * np.float32(
                    [*cv2.mean(ratio, usable.view(np.uint8))[:3], 1]
                )
                ratio = np.where(usable[..., None], ratio, np.rint(sums[..., :3] / sums[..., 3:]).astype(np.uint8))
            ratio = cv2.medianBlur(cv2.medianBlur(ratio, 5), 5)
            if np.count_nonzero(cv2.absdiff(ratio, np.full_like(ratio, 64)) > 1) > ratio.size // 50:
                frame = cv2.multiply(frame, cv2.resize(ratio, frame.shape[1::-1]), scale=1 / 64)
        return frame

    def oddness(self, picture: np.ndarray, usual: np.ndarray) -> np.ndarray:
        """uint8: how far each colour lies from the one in `usual`, against what it varies by at that place."""
        luma, red, blue = cv2.split(cv2.multiply(cv2.absdiff(picture, usual), self._weight, scale=1 / 32))
        chroma = cv2.max(red, blue)
        # A soft shadow darkens the background a little, smoothly, and leaves its hue.
        darker = cv2.subtract(cv2.extractChannel(usual, 0), cv2.extractChannel(picture, 0))
        edges = cv2.morphologyEx(darker, cv2.MORPH_GRADIENT, _SQUARE)
        shaded = (darker > 0) & (darker < self._deepest) & (edges < self._roughest) & (chroma < _HUE_KEPT)
        luma = cv2.min(luma, ~shaded * np.uint8(255) | np.uint8(_SHADED))
        return cv2.addWeighted(np.maximum(luma, chroma), 1, np.minimum(luma, chroma), 0.4, 0)

    def forget(self, where: np.ndarray) -> None:
        self._count *= ~where
        self.known, self.young = self.known & ~where, self.young | where

    def expect(self, speed: np.ndarray) -> None:
        """At least this speed is usual. It spares the many small steps towards that of water."""
        self.speed = cv2.max(self.speed, speed)

    def learn(
        self,
        picture: np.ndarray,
        speed: np.ndarray,
        odd: np.ndarray,
        clear: np.ndarray,
        free: np.ndarray,
        seconds: float,
    ) -> None:
        """Only where the view is `clear`. How much a restless place varies is learned wherever it is `free` of tracks,
        or the largest ripples would never be seen as usual.
        """
        restless = self.usual > RESTLESS
        watched = clear | (free & restless)
        self.looks += 1
        slowest, weight = min(seconds / _MEMORY, 0.1), np.float32(min(max(seconds / _LOOK, 1), 4))
        self._odd_for = (self._odd_for + np.float32(seconds)) * (odd & clear)
        patience = np.minimum(self._count * np.float32(0.04), np.float32(_SETTLED) + seconds)
        self._count *= self._odd_for <= patience + np.float32(2 * seconds) * restless
        self._count += weight * clear
        if thorough := self.looks < WARM or self.looks % 2 == 0:
            miss = np.minimum(cv2.absdiff(picture, self.picture), self._spread)
            cv2.accumulateWeighted(
                miss, self._deviation, max(1 / self.looks, 1 / 25), (watched & self.known).view(np.uint8)
            )
            factor = 1.2 + 6 / (self.looks + 8)  # Steps towards the median, which passers-by leave alone.
            stepped = cv2.min(cv2.max(speed, self.speed / factor), self.speed * factor + 0.004)
            cv2.copyTo(stepped, watched.view(np.uint8), self.speed)
        rates = np.maximum(weight / np.maximum(self._count, weight), np.float32(slowest)) * clear
        change = cv2.subtract(picture, self._mean, dtype=cv2.CV_32F)
        cv2.accumulateProduct(change, cv2.cvtColor(rates, cv2.COLOR_GRAY2RGB), self._mean)
        self._publish()
        if thorough:
            self._weigh()

    def move(self, registration: Registration) -> None:
        """Takes on the frame's coordinates."""
        inside = registration.to_frame(np.ones_like(self.known))
        self._mean, self._deviation = registration.to_frame(self._mean), registration.to_frame(self._deviation)
        self._count = registration.to_frame(self._count) * registration.to_frame(self.known) * inside
        self.speed = registration.to_frame(self.speed)
        self._odd_for = np.zeros_like(self._odd_for)
        self._publish()
        self._weigh()

    def _publish(self) -> None:
        self.picture, self.known = cv2.convertScaleAbs(self._mean), self._count > 0
        self.young = self._count < 10
        self.luma = cv2.extractChannel(self.picture, 0)
        height, width = self.luma.shape
        self._cells = _coarse(cv2.cvtColor(self.picture, cv2.COLOR_YCrCb2RGB), (width // _CELL, height // _CELL))

    def _weigh(self) -> None:
        """Settles how far a colour may stray at each place, and how fast things there may move."""
        contrast = cv2.morphologyEx(self.luma, cv2.MORPH_GRADIENT, _SQUARE)
        self._deepest = cv2.convertScaleAbs(self.luma, alpha=0.42)
        self._roughest = cv2.addWeighted(self.luma, 0.08, contrast, 0.4, 4)
        # In quarters of a grey level.
        luma = cv2.addWeighted(contrast, 4 * _CONTRAST, self.luma, 4 * _SHADE, 4 * _FLOOR[0])
        chroma = cv2.convertScaleAbs(contrast, alpha=_CONTRAST, beta=4 * _FLOOR[1])
        deviation = cv2.convertScaleAbs(self._deviation, alpha=5)
        deviation = cv2.max(cv2.GaussianBlur(deviation, (3, 3), 0), _nearby(deviation, 0.8))
        self._spread = cv2.max(deviation, cv2.merge([luma, chroma, chroma]))
        self._weight = cv2.LUT(self._spread, _INVERSE)
        self.usual = cv2.max(self.speed, _nearby(self.speed, 1))


_SQUARE = np.ones((3, 3), np.uint8)
_INVERSE = np.rint(4 * 32 * UNIT / np.arange(256).clip(5)).astype(np.uint8)


def _nearby(picture: np.ndarray, share: float) -> np.ndarray:
    """A share of the mean over some 15 pixels each way."""
    small = cv2.blur(cv2.resize(picture, None, fx=0.25, fy=0.25), (4, 4))
    return cv2.resize(cv2.addWeighted(small, share, small, 0, 0), picture.shape[1::-1])


def _coarse(frame: np.ndarray, cells: tuple[int, ...]) -> np.ndarray:
    """Lifted a little, so that ratios stay tame in the dark."""
    for factor in (2, 1):
        frame = cv2.resize(frame, (cells[0] * factor, cells[1] * factor))
    return cv2.add(frame, (4, 4, 4))
