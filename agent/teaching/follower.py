"""Holding on to one clicked thing: its outline is carried by the flow, then corrected by how the thing looks."""

from collections.abc import Iterable

import cv2
import numpy as np

from ..tracking.boxes import Box, bounds, grown, whole
from .cues import CROP, GRID, Glance, Look, glance_at, motion_odds, smoothed
from .eyes import Eyes
from .windows import cut_out, spread, window_around

# What each cue counts for. The outline that was carried counts for less where the flow does not explain the picture.
_CARRIED, _VOTE, _COLOUR, _MOTION = 2.0, 1.0, 0.7, 0.5
_GROUND, _NOISE = 8, 3  # Against a cell that has stayed within this many grey levels of the background.
_TAKEN = 10  # Against a cell that is another thing's.
_UNEXPLAINED = 10.0  # The difference of colour, in Lab's 8-bit units, at which it counts for half.
# Cells beyond the carried outline to which a correction may add: while a part of the thing is missing, and otherwise.
_REACH, _SHORT_REACH = 24, 8
_STRAYING = 2.5  # Pixels per frame by which a loose piece may move otherwise than the body.
_REMEMBERED = 0.7  # The share of its area that a thing is still expected to have after a smaller outline is given.
_WHOLE = 0.92  # Of its recent area.
_STILL = 0.012, 22  # A thing rests while under this share of its window differs by over this many grey levels.
_SHRINKING = 0.03  # The most by which a window's sides shrink in a frame, since a part of the thing may only be hidden.

_CELLS = (cv2.merge(list(np.indices((GRID, GRID), np.float32)[::-1])) + 0.5) / GRID  # Their x and y in the window.


def _differs(one: np.ndarray, other: np.ndarray, levels: int = _STILL[1]) -> np.ndarray:
    return cv2.inRange(cv2.absdiff(one, other), (0, 0, 0), (levels,) * 3) == 0


def _strays(mask: np.ndarray, flow: np.ndarray) -> np.ndarray:
    """The loose pieces that go their own way, and so are on something else."""
    count, pieces = cv2.connectedComponents(mask.view(np.uint8))
    if count < 3:
        return np.zeros_like(mask)
    areas, *sums = (np.bincount(pieces.ravel(), weight) for weight in (None, *flow.reshape(-1, 2).T))
    velocities = np.array(sums) / np.maximum(areas, 1)
    astray = np.hypot(*(velocities - velocities[:, 1 + areas[1:].argmax(), None])) > _STRAYING
    return grown(astray[pieces] & mask, 1)


class Outline:
    """A mask that can be carried along the flow. It is kept as each cell's share of a window around it."""

    def __init__(self, frame: np.ndarray, mask: np.ndarray) -> None:
        self.take(frame, mask)

    def take(self, frame: np.ndarray, mask: np.ndarray) -> None:
        self.mask, self.box = mask, bounds(mask)
        self.window, self._extent = window_around(self.box, whole(mask)), np.array(self.box, float)
        self.share = cut_out(mask, self.window, GRID)
        self._picture = self._carried_picture = cut_out(frame, self.window, GRID)
        self._flow = np.zeros((GRID, GRID, 2), np.float32)

    def rests(self, frame: np.ndarray) -> bool:
        changed = _differs(cut_out(frame, self.window, GRID), self._picture)
        return np.count_nonzero(changed & grown(self.share > 0.5, 2)) < _STILL[0] * self.share.sum()

    def carry(self, frame: np.ndarray, flow: np.ndarray) -> None:
        old, limits = self.window, whole(frame)
        inside = cut_out(flow, old, GRID)[::2, ::2][self.share[::2, ::2] > 0.5]
        step = np.sort(inside, 0)[len(inside) // 2] if len(inside) else np.zeros(2, np.float32)
        if len(inside):
            least = (self._extent[2:] - self._extent[:2]) * _SHRINKING
            corners = (
                np.minimum(self.box[:2], self._extent[:2] + least),
                np.maximum(self.box[2:], self._extent[2:] - least),
            )
            self._extent = np.concatenate(corners) + np.tile(step, 2)
        box = Box(*self._extent.round().astype(int).tolist()) & limits
        self.window = window = window_around(box, limits) if box.area else old
        self._flow = cut_out(flow, window, GRID)
        places = _CELLS * np.float32([window.width, window.height]) + np.float32(window[:2]) - self._flow
        scale = np.float32([GRID / old.width, GRID / old.height])
        sources = (places - np.float32(old[:2])) * scale - 0.5
        share = cv2.remap(self.share, sources, None, cv2.INTER_LINEAR)
        self._carried_picture = cv2.remap(
            self._carried_picture, sources, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
        )
        self._picture = cut_out(frame, window, GRID)
        # Ground that the thing has just uncovered was never seen, so its flow would leave it a part of the outline.
        bodily = cv2.remap(self.share, sources + (self._flow - step) * scale, None, cv2.INTER_LINEAR)
        share = np.where(_differs(self._carried_picture, self._picture), np.minimum(share, bodily), share)
        self._settle((share * 1.3 - 0.15).clip(0, 1))

    def _settle(self, share: np.ndarray) -> None:
        self.share, self.mask = share, spread(share - 0.5, self.window, self.mask.shape)
        self.box = bounds(self.mask[self.window.window]).shifted(*self.window[:2])


class Follower(Outline):
    def __init__(self, frame: np.ndarray, mask: np.ndarray, eyes: Eyes) -> None:
        super().__init__(frame, mask)
        self._eyes, self._clicked = eyes, (frame, mask)
        self.look = Look(self.glance(frame, self.window), self.share)
        self._area = float(np.count_nonzero(mask))
        self.drift = 0.0  # How much correcting the outline has needed since it was last given, in whole outlines.
        self.likeness = 1.0

    def glance(self, frame: np.ndarray, window: Box) -> Glance:
        return glance_at(cut_out(frame, window, CROP), self._eyes)

    @property
    def left(self) -> float:
        """Its area, against what it has lately been."""
        area = np.count_nonzero(self.mask[self.box.window])
        return area / self._area if area > 3 else 0

    def resume(self, frame: np.ndarray, mask: np.ndarray) -> None:
        self.take(frame, mask)
        self._area, self.drift, self.likeness = max(np.count_nonzero(mask), _REMEMBERED * self._area), 0.0, 1.0

    def catch_up(self, frame: np.ndarray, mask: np.ndarray) -> None:
        """Resumes from an earlier frame's outline, which has been moved here but not reshaped."""
        self.resume(frame, mask)
        for _ in range(2):
            self.correct(frame)

    def likeness_of(self, frame: np.ndarray, mask: np.ndarray) -> float:
        window = window_around(bounds(mask), whole(mask))
        return self.look.likeness(self.glance(frame, window), cut_out(mask, window, GRID))

    def study(self, frame: np.ndarray, mask: np.ndarray) -> None:
        """Learns from an outline that the click model gave."""
        window = window_around(bounds(mask), whole(mask))
        self.look.learn(self.glance(frame, window), cut_out(mask, window, GRID), mended=True)

    def _ground(self) -> np.ndarray:
        """Before a fixed camera, the cells that are just as they were at the click, when they were not the thing."""
        frame, mask = self._clicked
        if mask.shape != self.mask.shape:
            return np.zeros((GRID, GRID), bool)
        outside = cut_out(mask, self.window, GRID) == 0
        same = ~grown(_differs(cut_out(frame, self.window, GRID), self._picture, _NOISE), 1) & outside
        around = outside & (self.share < 0.5)
        return same & (np.count_nonzero(same & around) > 0.5 * np.count_nonzero(around))

    def correct(self, frame: np.ndarray, others: Iterable[np.ndarray] = ()) -> None:
        """After `carry`. It does not spread onto the masks of `others`."""
        glance, look, carried = self.glance(frame, self.window), self.look, self.share
        gap = cv2.cvtColor(self._carried_picture, cv2.COLOR_RGB2Lab) - glance.lab
        trust = 1 / (1 + cv2.blur(np.einsum("ijc,ijc->ij", gap, gap), (3, 3)) / _UNEXPLAINED**2)
        odds = (
            _CARRIED * (2 * carried - 1) * trust
            + _VOTE * look.vote_odds(glance)
            + _COLOUR * look.colour_odds(glance)
            + _MOTION * motion_odds(self._flow, carried)
        )
        odds -= _GROUND * self._ground()
        reach = _SHORT_REACH if (complete := self.left > _WHOLE) else _REACH
        for other in others:
            odds -= _TAKEN * cut_out(other, self.window, GRID) * (1 - carried)
        distance = cv2.distanceTransform((carried < 0.5).view(np.uint8), cv2.DIST_L2, 3)
        share = 1 / (1 + np.exp(-smoothed(odds - 2 * np.minimum(distance / reach, 3) ** 2, glance.lab) * 1.5))
        self.drift += float(np.abs(share - carried).sum() / (carried.sum() + 1))
        self._carried_picture = self._picture
        self._settle(share * ~_strays(share > 0.5, self._flow) if complete else share)
        if self.left:
            self.likeness = look.likeness(glance, share)
            self._area += 0.05 * (np.count_nonzero(self.mask[self.box.window]) - self._area)
            look.learn(glance, share, mended=False)
