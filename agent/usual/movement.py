"""What moves by itself, on a grid of the same shape at every working size."""

import math
from typing import NamedTuple

import cv2
import numpy as np

ROWS, COLUMNS = 30, 40

_CELLS = np.dstack(np.meshgrid(np.arange(COLUMNS), np.arange(ROWS))).astype(np.float32)
_MEAN_SHARE = np.full(3, 1 / (3 * 255), np.float32)
_GAIT = 0.1  # Seconds over which a thing's velocity is averaged, so that a swinging leg is not a runner.
_PAN = 0.5  # Seconds over which the camera's is, so that shaking cancels.


class Sample(NamedTuple):
    """What the learner knows of one frame. The maps cover the frame, at any resolution."""

    frame: np.ndarray  # H×W×3 uint8 RGB.
    seconds: float  # Since the last frame.
    flow: np.ndarray  # h×w×2 float32, in the frame's pixels since the last frame.
    surprise: np.ndarray  # Of the forecast's error, from 0 to 1.
    general: np.ndarray | None = None  # The trunk's h×w×40 features at one scale, on the frames for which it ran.


def on_grid(picture: np.ndarray, side: int = 1) -> np.ndarray:
    """With `side`² pixels to a cell, each the mean of 2×2 samples, so that a large picture costs no more."""
    points = cv2.resize(picture, (2 * side * COLUMNS, 2 * side * ROWS))
    return cv2.resize(points, (side * COLUMNS, side * ROWS), interpolation=cv2.INTER_AREA)


def _cell_flow(flow: np.ndarray) -> np.ndarray:
    """The faster parts of a cell count more, or a thin thing would seem slower than a wide one beside it."""
    fine = cv2.resize(flow, (2 * COLUMNS, 2 * ROWS))
    weights = np.einsum("...i,...i", fine, fine)[..., None] + 1e-6
    return on_grid(fine * weights) / on_grid(weights)[..., None]


class Movement:
    """Follows an unbroken run of frames. Velocities are in frame sizes (the root of the area) a second."""

    def __init__(self) -> None:
        self.frames = 0
        self.velocity = np.zeros((ROWS, COLUMNS, 2), np.float32)
        self.speed = np.zeros((ROWS, COLUMNS), np.float32)
        self.moving = np.zeros((ROWS, COLUMNS), bool)
        self.picture = np.zeros((4 * ROWS, 4 * COLUMNS, 3), np.uint8)
        self._pan, self._origins, self._seconds = np.zeros(2), _CELLS, 0.0

    def update(self, sample: Sample) -> None:
        height, width = sample.frame.shape[:2]
        flow, last = _cell_flow(sample.flow), self.picture
        self.picture = on_grid(sample.frame, 4)
        camera = np.median(flow, (0, 1))
        size = math.sqrt(height * width)
        least = max(0.25, size / 1200)  # Pixels a frame. A larger working size finds no new kinds of motion.
        if np.count_nonzero(cv2.magnitude(*cv2.split(flow)) < 0.6 * least) > ROWS * COLUMNS / 4:
            camera[:] = 0  # What most of the picture shares is then a river or a crowd.
        self.frames, self._seconds = self.frames + 1, sample.seconds
        self._origins = _CELLS - cv2.multiply(flow, (COLUMNS / width, ROWS / height, 0, 0))
        pixel = 1 / (size * sample.seconds)  # A pixel a frame, as a velocity.

        carried = self.carry_by(self.speed + 1e-6, self.velocity)
        self.velocity = carried + max(self.share(_GAIT), 1 / self.frames) * ((flow - camera) * pixel - carried)
        self.speed = cv2.magnitude(*cv2.split(self.velocity))
        self._pan += self.share(_PAN) * (camera * pixel - self._pan)
        # Where the picture does not change, the flow is only a guess about something flat.
        stir = on_grid(cv2.absdiff(self.picture, last)) @ _MEAN_SHARE
        noise = np.partition(stir.ravel(), stir.size // 4)[stir.size // 4]
        self.moving = (self.speed > least * pixel) & (stir > 0.008 + 2 * noise)
        if math.hypot(*self._pan) > max(0.05, least * pixel):
            self.moving[:] = False  # While the camera turns, no place is where it was.

    def carry(self, values: np.ndarray) -> np.ndarray:
        """The last frame's values, moved to where their things are now."""
        return cv2.remap(values, self._origins, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    def carry_by(self, weights: np.ndarray, values: np.ndarray) -> np.ndarray:
        """As `carry`, but the light cells around a thing do not thin out its values."""
        total = self.carry(values * weights[..., None]).reshape(values.shape)
        return total / self.carry(weights)[..., None]

    def share(self, span: float) -> float:
        """This frame's weight in a mean over `span` seconds, which takes in several frames however slow they come."""
        return min(1 - math.exp(-self._seconds / span), 0.04 / span)
