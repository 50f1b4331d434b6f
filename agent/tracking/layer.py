"""One followed thing: a template of its shape and colours, which moves as a whole and outlasts being hidden."""

import math

import cv2
import numpy as np

from .boxes import Box, bounds, reframed
from .evidence import Evidence


class Layer:
    """Positions and velocities are complex numbers, x + iy. The arrays cover `box`."""

    def __init__(self, box: Box, mask: np.ndarray, evidence: Evidence) -> None:
        self.id = 0  # Until it has proved to be a thing.
        self.held = False
        self.box, self.mask = box, mask
        self.template = _sample(evidence.colours[box.window], mask)  # Colour times occupancy, then occupancy.
        self.velocity = self.step = median(evidence.flow[box.window][mask])  # Smoothed, and as last measured.
        self.risen = 2 * np.count_nonzero(evidence.risen[box.window] & mask) > np.count_nonzero(mask)
        self.frames, self.age, self.unseen, self.rest = 0, 0.0, 0.0, 0.0
        self.travel, self.path = 0j, 0.0
        self.area = self.mass = float(np.count_nonzero(mask))
        self.outline = self.extent = box  # Of what is seen, and with what others hide.
        self.score, self.moves = 0.5, True
        self.offsets: dict[Layer, complex | None] = {}  # Where each neighbour first was; None if it is another thing.
        self.errors = 0j
        self.divided = self.missed = 0
        self._fraction = 0j

    @property
    def shape(self) -> np.ndarray:
        return self.template[..., 3]

    @property
    def size(self) -> float:
        return math.sqrt(self.mass)

    @property
    def solid(self) -> bool:
        """Whether the flow explains how it changes. It does not for ripples, leaves, noise or a change of light."""
        return self.errors.imag < 0.75 * self.errors.real

    def advance(self, step: complex, frame: Box) -> bool:
        """Moves the template on. False once it has left the frame."""
        step += self._fraction
        dx, dy = round(step.real), round(step.imag)
        self._fraction = step - complex(dx, dy)
        self.box, self.extent = self.box.shifted(dx, dy), self.extent.shifted(dx, dy)
        if not self.extent.meets(frame):
            return False
        margin = 2 + int(self.size / 10 + abs(self.velocity) / 2)
        self.reframe(self.extent.grown(margin) & frame)
        return True

    def reframe(self, box: Box) -> None:
        self.template, self.mask = reframed(self.template, self.box, box), reframed(self.mask, self.box, box)
        self.box = box

    def add(self, box: Box, mask: np.ndarray) -> None:
        self.reframe(self.box | box)
        self.mask[box.within(self.box)] |= mask

    def mismatch(self, colours: np.ndarray) -> np.ndarray:
        """How far each colour lies from the template's, in grey levels."""
        smooth = cv2.blur(self.template, (3, 3))
        look = smooth[..., :3] / (smooth[..., 3:] + 1e-4)
        return cv2.transform(np.abs(look - colours[self.box.window]), _LEVELS)

    def learn(self, evidence: Evidence, covered: np.ndarray | None, seconds: float) -> None:
        """Takes in `mask`. Where it is `covered` by another thing, the template stays as it is."""
        self.frames, self.age = self.frames + 1, self.age + seconds
        self.area = float(np.count_nonzero(self.mask))
        if self.area < max((0.35 if self.unseen else 0.15) * self.mass, 4) and not (self.held and self.area):
            self.area, self.unseen = 0, self.unseen + seconds
            self.mask = np.zeros_like(self.mask)
            return
        self.unseen, self.outline = 0.0, bounds(self.mask, self.box)
        if self.moves:
            errors = cv2.mean(evidence.errors[self.box.window], self.mask.view(np.uint8))
            self.errors = 0.9 * self.errors + complex(*errors[:2])
        rate = min(0.12 + abs(self.velocity) / self.size * 1.5, 0.4)
        if covered is not None:
            rate /= 2
        if self.area < 0.6 * self.mass:
            rate /= 3
        rate = 1 if self.held else max(rate, 1 / (self.frames + 1))
        sample = _sample(evidence.colours[self.box.window], self.mask)
        cv2.accumulateWeighted(sample, self.template, rate, None if covered is None else (~covered).view(np.uint8))
        self.measure()

    def measure(self) -> None:
        shape = cv2.extractChannel(self.template, 3)
        self.mass = max(cv2.sumElems(shape)[0], 1)
        solid = bounds(shape > 0.35, self.box)
        self.extent = solid | self.outline if solid.area else self.outline


_LEVELS = np.array([[1, 2, 2]], np.float32)


def _sample(colours: np.ndarray, mask: np.ndarray) -> np.ndarray:
    sample = cv2.cvtColor(colours, cv2.COLOR_RGB2RGBA)
    sample[..., 3] = 1
    return cv2.bitwise_and(sample, sample, mask=mask.view(np.uint8)).astype(np.float32)


def median(flows: np.ndarray) -> complex:
    """Of each axis."""
    some = flows[:: len(flows) // 200 + 1]
    return complex(np.sort(some.real)[len(some) // 2], np.sort(some.imag)[len(some) // 2])
