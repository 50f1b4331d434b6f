"""Inference over time: cuts, repeated frames and uneven timing."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch

from ..models.encoder import MULTIPLE
from ..models.network import Network
from ..models.trunk import PretrainedTrunk
from ..runtime.downloads import download
from ..runtime.engines import Engine
from .clock import Clock
from .digest import HostDigest
from .stages import FrameInput, infer_frame
from .state import FrameState, blank, unmoved

_KEY_EVERY = 4  # Frames between runs of the trunk, which costs half a step.
_STUTTERS = 2  # This many exact repeats in a row are the camera's doing. More mean that the scene is at rest.


class Observation(NamedTuple):
    state: FrameState
    digest: HostDigest
    earlier: HostDigest  # The last frame's, or after a cut its own.
    intervals: tuple[float, float]  # The last two intervals in usual steps; 0 where a frame only repeated the last.
    key: bool = False  # Whether it is one of the frames that the trunk sees, if there is a trunk.

    def general(self) -> list[np.ndarray] | None:
        """The general features and the trunk's own map, if it has just run."""
        general = self.state.things.general
        return download(general.features[0], general.fine[0])() if self.key and general is not None else None


class Observer:
    def __init__(
        self, network: Network, trunk: PretrainedTrunk | None, engine: Engine, rng: np.random.Generator
    ) -> None:
        self._network, self._trunk, self._engine, self._rng = network, trunk, engine, rng
        self._since_key = 0
        self._clock = Clock()
        self._last: tuple[np.ndarray, FrameState, HostDigest] | None = None
        self._repeats, self._interval = 0, 0.0

    def cut(self) -> None:
        self._last = None

    def observe(self, frame: np.ndarray, time: float | None, skipped: int, *beside: Callable[[], None]) -> Observation:
        """Also runs the tasks `beside`, which must leave the network alone."""
        height, width = (side + -side % MULTIPLE for side in frame.shape[:2])
        previous, last, earlier = self._last or (None, blank(height, width, self._engine.device), None)
        self._repeats = self._repeats + 1 if previous is not None and _same(frame, previous) else 0
        if earlier and 0 < self._repeats <= _STUTTERS and earlier.summary["age"] > 1:
            self._engine.share(beside)
            return Observation(unmoved(last), earlier, earlier, (0, 0))

        interval = self._clock.interval(time, follows=previous is not None, skipped=skipped)
        stale = earlier is None or (earlier.summary["age"] == 1 and self._since_key > 0)  # The scene has just been cut.
        self._since_key = 0 if stale or skipped else (self._since_key + 1) % _KEY_EVERY
        trunk = None if self._since_key else self._trunk
        values = frame, *(np.array(x, np.float32) for x in (interval, not self._repeats, self._rng.random(3)))
        frame_input = FrameInput._make([*map(torch.from_numpy, values), interval == 1])
        state, summary, crop = self._engine.overlap(infer_frame, (self._network, trunk, last, frame_input), beside)
        digest = HostDigest(summary, crop)
        self._last = frame, state, digest
        intervals = self._interval, 0 if self._repeats else interval
        self._interval = intervals[1]
        return Observation(state, digest, earlier or digest, intervals, not self._since_key)


def _same(frame: np.ndarray, other: np.ndarray) -> bool:
    """A few rows nearly always settle it."""
    return np.array_equal(frame[::16], other[::16]) and np.array_equal(frame, other)
