"""One followed thing: a box that moves with the flow, and a template of its shape and colours that outlasts hiding."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from .boxes import Box, reframed, whole
from .evidence import LEVELS, Evidence

_CELLS = 24  # On a side of the template.
_SPAN = 1.3  # The template's width and height, as multiples of the box's.
_WHOLE = 0.72  # The share of its usual area that a thing shows when nothing hides it.
_SETTLED = 5  # Frames in full view after which a thing's size is known.
_HABIT = 1.2  # Seconds.
STILL = 0.12  # Pixels a frame.


class Habit(NamedTuple):
    """How a thing looks and moves."""

    colours: np.ndarray
    height: float
    velocity: complex


class Layer:
    """Positions and motions are complex numbers, x + iy, without the camera's motion."""

    def __init__(self, box: Box, mask: np.ndarray, evidence: Evidence) -> None:
        self.id = 0  # Until it has proved to be a thing.
        self.held = self.proven = False
        self.box = box  # The window in which its pixels are sought.
        self.mask = mask  # Those that it has, over `box`.
        self.step = median(evidence.flow[box.window][mask])  # In this frame.
        self.velocity = self.step / evidence.seconds  # Smoothed, in pixels a second.
        self.frames, self.age, self.unseen, self.rest = 0, 0.0, 0.0, 0.0
        self.travel, self.path = 0j, 0.0  # From its first place: in a straight line, and along its way.
        self.score, self.moves = self._belief(evidence), True
        self.errors = 0j  # How much its pixels change in place, + i times how much along the flow.
        self.rivals: list[Layer] = []  # Those whose windows meet its own.
        self.strangers: set[Layer] = set()  # Those that are known to be other things.
        self.siblings: set[Layer] = set()  # Those that it was split from.
        self.divided = 0  # Looks in a row at which it seemed to be two things.
        self.rippling = 0  # And at which it seemed to be water or leaves.
        self.habit: Habit | None = None  # Over the last seconds in which it was on its own.
        self._view: tuple[np.ndarray, np.ndarray] | None = None
        self.restart(evidence)

    def restart(self, evidence: Evidence) -> None:
        """Takes its size and template from `mask` alone."""
        self.area = self.mass = float(
            np.count_nonzero(self.mask)
        )  # What is seen, and what would be with nothing in front.
        self.outline = _trimmed(self.mask, self.box, self.mask)  # Of what is seen.
        self._put([float(edge) for edge in self.outline])
        self.template = self._sample(evidence, self.mask)  # Colour times occupancy, then occupancy.
        self.settled = 0
        self._short = 0.0  # How far it has gone since it was last whole.

    def inherit(self, old: "Layer") -> None:
        """It turns out to be that thing."""
        self.id, self.age, self.path, self.frames = old.id, old.age, old.path, old.frames
        self.habit = old.habit

    def trade(self, other: "Layer") -> None:
        """Each turns out to be the other."""
        self.id, other.id = other.id, self.id
        self.age, other.age = other.age, self.age
        self.path, other.path = other.path, self.path
        self.habit, other.habit = other.habit, self.habit

    @property
    def now(self) -> Habit:
        return Habit(self.colours, self.extent.height, self.velocity)

    def get_used(self, seconds: float) -> None:
        now, share = self.now, min(seconds / _HABIT, 1)
        self.habit = Habit._make(old + share * (new - old) for old, new in zip(self.habit or now, now, strict=True))

    def forget(self, others: "set[Layer]") -> None:
        self.strangers -= others
        self.siblings -= others

    def _put(self, edges: list[float]) -> None:
        x0, y0, x1, y1 = map(round, edges)
        self.edges, self.extent = edges, Box(x0, y0, max(x1, x0 + 1), max(y1, y0 + 1))  # With what is hidden.

    @property
    def size(self) -> float:
        return math.sqrt(self.mass)

    @property
    def mature(self) -> bool:
        return self.settled >= _SETTLED

    @property
    def crowded(self) -> bool:
        near = self.extent.grown(1)
        return any(other.id and near.meets(other.extent) for other in self.rivals)

    @property
    def solid(self) -> bool:
        """Whether the flow explains how it changes. It does not for ripples, leaves, noise or a change of light."""
        return self.errors.imag < 0.75 * self.errors.real and not self.rippling

    @property
    def colours(self) -> np.ndarray:
        """The mean colour of each third, from the top down."""
        sums = self.template.reshape(3, -1, 4).sum(1)
        return sums[:, :3] / (sums[:, 3:] + 1e-3) * LEVELS

    def follow(self, flows: np.ndarray, seconds: float) -> None:
        """Takes its step from the flow of the pixels that came from it, as far as they are enough."""
        expected = self.velocity * seconds
        trust = min(len(flows) / self.mass / 0.7, 1) ** (2 if self.mature else 1)
        if trust < 0.1:
            self.step, self.velocity = expected, self.velocity * math.exp(-0.3 * seconds)
            return
        measured = median(flows)
        if self.rivals and self.mature:  # A sudden turn in company may be the other's motion, or a failure of the flow.
            agreeing = np.count_nonzero(np.abs(flows - measured) < 0.2 + 0.25 * abs(measured))
            if agreeing < 0.75 * self.mass:
                trust /= 1 + (abs(measured - expected) / (0.4 + 0.35 * abs(expected))) ** 4
        self.step = expected + trust * (measured - expected)
        self._accelerate(self.step - expected, max(_rate(seconds) * trust, 1 / (self.frames + 1)), seconds)

    def advance(self, step: complex, frame: Box) -> bool:
        """False once it has left the frame."""
        x0, y0, x1, y1 = self.edges
        self._put([x0 + step.real, y0 + step.imag, x1 + step.real, y1 + step.imag])
        self._view = None
        extent = self.extent
        seen = self.outline.shifted(round(step.real), round(step.imag)) if self.area else extent
        self.box = (extent | seen).grown(2 + int(self.size / 10 + abs(self.step) / 3)) & frame
        return extent.meets(frame)

    def correct(self, offset: complex, seconds: float, frame: Box) -> None:
        """Moves it to where it fits better than where the flow took it."""
        if self.extent.shifted(round(offset.real), round(offset.imag)).meets(frame):
            self.advance(offset, frame)
            self._accelerate(offset, 0.12, seconds)

    def points(self) -> tuple[np.ndarray, np.ndarray]:
        """The places and colours of some pixels that it surely covers."""
        cells = self.template[1::2, 1::2]
        rows, columns = (cells[..., 3] > 0.5).nonzero()
        (across, _, x), (_, down, y) = self._placement()
        chosen = cells[rows, columns]
        places = (2 * columns + 1) * across + (2 * rows + 1) * (1j * down) + complex(x + self.box.x0, y + self.box.y0)
        return places, chosen[:, :3] / chosen[:, 3:]

    def add(self, box: Box, mask: np.ndarray) -> None:
        both = self.box | box
        self.box, self.mask = both, reframed(self.mask, self.box, both)
        self.mask[box.within(both)] |= mask

    def drawn(self) -> np.ndarray:
        """The template over `box`."""
        return cv2.warpAffine(self.template, self._placement(), (self.box.width, self.box.height))

    def view(self, colours: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Over `box`: how surely it covers each pixel, and how far the colour there is from its own, in grey levels."""
        if self._view is None:
            drawn = self.drawn()
            shape = cv2.extractChannel(drawn, 3)
            look = cv2.divide(drawn, cv2.cvtColor(shape + 1e-4, cv2.COLOR_GRAY2RGBA))
            self._view = (
                shape,
                cv2.transform(np.abs(cv2.cvtColor(look, cv2.COLOR_RGBA2RGB) - colours[self.box.window]), LEVELS),
            )
        return self._view

    def learn(self, evidence: Evidence, others: np.ndarray | None) -> None:
        """Takes in `mask`. `others` is where other things are, over `box`."""
        seconds, frame = evidence.seconds, whole(evidence.odds)
        self.frames, self.age = self.frames + 1, self.age + seconds
        self.area = float(np.count_nonzero(self.mask))
        if not self.area:
            self.unseen += seconds
            return
        self._note(evidence)
        sure = self._sure(evidence)
        moving = sure & evidence.moving[self.box.window]
        rigid = np.count_nonzero(moving) > 0.7 * self.area and not self.held
        self.unseen, self.outline = 0.0, _trimmed(sure, self.box, moving if rigid else sure)
        if self.held:
            self.path += abs(self.step)
            self.restart(evidence)
            return
        extent = self.extent
        at_border = not frame.holds(self.outline.grown(1))
        in_view = (extent & frame).area / extent.area
        complete = self.area > _WHOLE * self.mass * in_view and self.outline.area > 0.45 * extent.area * in_view
        if at_border and in_view > 0.97 and others is None:
            self.settled = min(self.settled, _SETTLED - 1)
        elif complete and not at_border:
            self.settled += 1
        # A post or a sign hides it for a short way only.
        self._short = 0 if complete else self._short + (others is None) * abs(self.step)
        if self._short > 1.5 * self.size:
            self.restart(evidence)
            return
        rate = _rate(seconds) if self.mature else 0.5
        pace = abs(self.step) / self.size
        slow = 0.02 * seconds + 0.15 * pace if self.mature else 0.2
        shift = self._place(
            others, frame, rate, slow if not complete else min(rate, 0.03 + 1.5 * pace) if self.mature else rate
        )
        self._accelerate(shift, 0.5 * rate, seconds)
        self.travel, self.path = self.travel + self.step + shift, self.path + abs(self.step + shift)
        if self.mature and not complete:
            rate = slow
        elif self.mature:
            rate = min(rate, 0.05 + 2 * pace) / (1 if others is None else 2)
        self.mass *= self.extent.area / extent.area
        if self.frames % 2 or not self.mature:
            visible = None if others is None else 1 - self._cells(others.view(np.uint8), cv2.INTER_NEAREST)
            cv2.accumulateWeighted(self._sample(evidence, sure), self.template, rate, visible)
            self.mass = max(cv2.mean(self.template)[3] * _SPAN**2 * self.extent.area, 1)

    def _accelerate(self, surplus: complex, share: float, seconds: float) -> None:
        """Takes in a share of the way that it went beyond what was expected. Very short intervals are not believed."""
        self.velocity += share * surplus / max(seconds, 1 / 40)

    def _sure(self, evidence: Evidence) -> np.ndarray:
        """The mask, without what only the template speaks for. The template must not learn from itself."""
        sure = self.mask & evidence.possible[self.box.window]
        return sure if not self.held and 2 * np.count_nonzero(sure) > self.area else self.mask

    def _note(self, evidence: Evidence) -> None:
        window, where = self.box.window, self.mask.view(np.uint8)
        self.moves = abs(self.step) > STILL and cv2.mean(evidence.moving[window].view(np.uint8), where)[0] > 0.3
        self.rest = 0 if self.moves else self.rest + evidence.seconds
        self.score += 0.3 * (self._belief(evidence) - self.score)
        if not self.id or self.frames % 4 == 0:
            self.errors = 0.9 * self.errors + complex(*cv2.mean(evidence.errors[window], where)[:2])

    def _belief(self, evidence: Evidence) -> float:
        return 1 / (1 + math.exp(-cv2.mean(evidence.odds[self.box.window], self.mask.view(np.uint8))[0]))

    def _place(self, others: np.ndarray | None, frame: Box, growth: float, shrinkage: float) -> complex:
        """Moves each edge towards the outline's, unless another thing or the frame's border is in the way."""
        free = [True] * 4 if others is None else _free(self.outline, others, self.box)
        zoom, shifts = 1.0, []
        for low, high in ((1, 3), (0, 2)):
            start, end = self.edges[low], self.edges[high]
            a, b = self.outline[low] - start, self.outline[high] - end
            first, second = (
                (free[low] and not start < 0 == self.outline[low]),
                (free[high] and not end > frame[high] == self.outline[high]),
            )
            if (first and second) or not self.mature:
                shift = min(a, b, key=abs) if a * b > 0 else 0
                most = 0.15 * (end - start) + 1 if self.mature else math.inf
                a, b = (min(max(change - shift, -most), most) for change in (a, b))
                shift *= 0.7
                start += shift + a * (growth if a < 0 else shrinkage)
                end += shift + b * (growth if b > 0 else shrinkage)
                zoom = (end - start) / (self.edges[high] - self.edges[low])
            else:
                inward = max(shrinkage, growth / 3)
                shift = (
                    a * (growth if a < 0 else inward) if first else b * (growth if b > 0 else inward) if second else 0
                )
                swell = (end - start) * (zoom - 1) / 2  # A width that cannot be measured goes with the height.
                start += shift - swell + (not first and start > 0) * a * shrinkage / 6
                end += shift + swell + (not second and end < frame[high]) * b * shrinkage / 6
            self.edges[low], self.edges[high] = start, max(end, start + 2)
            shifts.append(shift)
        self._put(self.edges)
        return complex(*shifts[::-1])

    def _placement(self) -> np.ndarray:
        """The affine map from the template's cells to the pixels of `box`."""
        x0, y0, x1, y1 = self.edges
        across, down, middle = (x1 - x0) * _SPAN / _CELLS, (y1 - y0) * _SPAN / _CELLS, (_CELLS - 1) / 2
        x, y = (x0 + x1 - 1) / 2 - self.box.x0, (y0 + y1 - 1) / 2 - self.box.y0
        return np.array([[across, 0, x - across * middle], [0, down, y - down * middle]])

    def _cells(self, picture: np.ndarray, interpolation: int) -> np.ndarray:
        return cv2.warpAffine(picture, self._placement(), (_CELLS, _CELLS), flags=interpolation | cv2.WARP_INVERSE_MAP)

    def _sample(self, evidence: Evidence, mask: np.ndarray) -> np.ndarray:
        colours = cv2.cvtColor(evidence.colours[self.box.window], cv2.COLOR_RGB2RGBA)
        sample = self._cells(cv2.copyTo(colours, mask.view(np.uint8)), cv2.INTER_LINEAR)
        return sample * np.array([1, 1, 1, 1 / 255], np.float32)


def foreign(flows: np.ndarray, step: complex) -> np.ndarray:
    """Where a flow cannot be that of a thing with this step, whose limbs may rest or swing at twice its speed."""
    speed = abs(step) + 1e-6
    turned = flows * np.complex64(step.conjugate() / speed if step else 1)
    return np.abs(turned - turned.real.clip(0, 2.5 * speed)) > 0.3 + 0.4 * speed


def median(flows: np.ndarray) -> complex:
    """Of each axis."""
    some = np.sort(flows[:: len(flows) // 150 + 1, None].view(np.float32), 0)
    return complex(*some[len(some) // 2].tolist())


def _rate(seconds: float) -> float:
    """The share of a measurement that one frame takes in."""
    return min(0.1 + 1.5 * seconds, 0.4)


def _trimmed(mask: np.ndarray, within: Box, sure: np.ndarray) -> Box:
    """The bounds of a mask, without thin outgrowths."""
    ends = []
    for axis in (0, 1):
        counts = cv2.reduce((mask if axis else sure).view(np.uint8), axis, cv2.REDUCE_SUM, dtype=cv2.CV_32S).ravel()
        solid = (counts > (0.1 if axis else 0.13) * counts.max()).nonzero()[0]
        ends.append((int(solid[0]), int(solid[-1]) + 1))
    (x0, x1), (y0, y1) = ends
    return Box(x0 + within.x0, y0 + within.y0, x1 + within.x0, y1 + within.y0)


def _free(outline: Box, others: np.ndarray, within: Box) -> list[bool]:
    """For each edge of an outline, whether other things keep away from it."""
    x0, y0, x1, y1 = outline
    dx, dy = 1 + outline.width // 8, 1 + outline.height // 12
    strips = (
        Box(x0 - 2, y0, x0 + dx, y1),
        Box(x0, y0 - 2, x1, y0 + dy),
        Box(x1 - dx, y0, x1 + 2, y1),
        Box(x0, y1 - dy, x1, y1 + 2),
    )
    parts = (others[(strip & within).within(within)] for strip in strips)
    return [int(np.count_nonzero(part)) < 0.15 * part.size for part in parts]
