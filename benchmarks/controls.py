"""Simple maps that an affordance field has to beat, and how a map is read over one thing."""

from collections import defaultdict
from collections.abc import Mapping

import cv2
import numpy as np

from ownflow.agent.catalogue import STRIDE
from ownflow.agent.scenes import Shot

from .movers import Mog2
from .scores import on_pixels

NEAR = 16  # Pixels: four cells of the affordance fields.
_DECAY, _FULL_SPEED = 0.98, 4.0
_NEIGHBOURHOOD = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (NEAR + 1, NEAR + 1))  # At half size.


class Traces:
    """For each thing, a decaying trace of its speed, and one of its being near another thing.

    They are given the true flow and masks, so their scores owe nothing to errors of perception.
    """

    def __init__(self) -> None:
        self.now: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(256))  # Indexed by thing id.
        self._totals: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(256))
        self._frames = 0

    def update(self, shot: Shot) -> None:
        masks, flow = shot.masks[::2, ::2], shot.flow[::2, ::2]
        speed, near = np.zeros(256), np.zeros(256)
        for thing in np.unique(masks[masks > 0]):
            inside = masks == thing
            speed[thing] = min(np.linalg.norm(flow[inside], axis=-1).mean() / _FULL_SPEED, 1)
            around = cv2.dilate(inside.astype(np.uint8), _NEIGHBOURHOOD) > 0
            near[thing] = masks[around & ~inside].any()
        for name, source in (("speed", speed), ("proximity", near)):
            self.now[name] = np.maximum(_DECAY * self.now[name], source)
            self._totals[name] += self.now[name]
        self._frames += 1

    def means(self) -> dict[str, np.ndarray]:
        """Each trace's mean over all the frames so far."""
        return {name: total / self._frames for name, total in self._totals.items()}


class FootageTraces:
    """The same traces where there is no truth, from an agent's own flow and tracks, and MOG2's. They are cell maps."""

    def __init__(self) -> None:
        self.now: dict[str, np.ndarray] = {}
        self._totals: dict[str, np.ndarray] = {}
        self._frames, self._mog2 = 0, Mog2()

    def update(self, fields: Mapping[str, np.ndarray]) -> None:
        cells = np.s_[::STRIDE, ::STRIDE]
        ids = fields["instances"][cells].astype(np.float32)
        highest, lowest = cv2.dilate(ids, None), cv2.erode(np.where(ids > 0, ids, np.float32(np.inf)), None)
        sources = {
            "speed": np.minimum(np.linalg.norm(fields["flow"][cells], axis=-1) / _FULL_SPEED, 1),
            "proximity": np.isin(ids, ids[(ids > 0) & (highest > lowest)]),
            "MOG2": self._mog2(fields["frame"])[cells],
        }
        for name, source in sources.items():
            self.now[name] = np.maximum(_DECAY * self.now.get(name, 0), source, dtype=np.float32)
            self._totals[name] = self._totals.get(name, 0) + self.now[name]
        self._frames += 1

    def means(self) -> dict[str, np.ndarray]:
        return {name: total / self._frames for name, total in self._totals.items()}


def average_precision(scores: np.ndarray, truth: np.ndarray) -> float:
    """Equal scores are taken or left together."""
    _, levels = np.unique(-scores, return_inverse=True)
    hits, counts = np.bincount(levels, truth), np.bincount(levels)
    return float((hits.cumsum() / counts.cumsum()) @ hits / hits.sum())


def at_pixels(field: np.ndarray, shot: Shot) -> np.ndarray:
    return on_pixels(field, STRIDE, shot.masks.shape)


def control_maps(shot: Shot, parts: np.ndarray, traces: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The four controls as H×W×C maps. The copy of `parts` leaves out the background's channel."""
    maps = {"constant": np.ones((*shot.masks.shape, 1)), "parts": at_pixels(parts[..., 1:], shot)}
    return maps | {name: values[shot.masks][..., None] for name, values in traces.items()}


def strength(picture: np.ndarray, mask: np.ndarray) -> float:
    """The mean over a thing of a map's largest channel, rounded so that equal values tie at any area."""
    return round(float(picture[mask].max(axis=-1).mean(dtype=np.float64)), 5)
