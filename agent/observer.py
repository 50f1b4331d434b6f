"""Perception over time: cuts, repeated frames and uneven timing."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch

from .clock import Clock
from .engines import Engine
from .network import Network
from .perception import Percept, blank, perceive
from .tuning import Transport

_STUTTERS = 2  # This many exact repeats in a row are the camera's doing. More mean that the scene is at rest.


class Observation(NamedTuple):
    last: Percept
    percept: Percept
    paces: tuple[float, float]  # The last two intervals in usual steps; 0 where a frame only repeated the last.


class Observer:
    def __init__(self, network: Network, engine: Engine) -> None:
        self._network, self._engine = network, engine
        self._clock = Clock()
        self._last: tuple[np.ndarray, Percept] | None = None
        self._repeats, self._pace = 0, 0.0

    def cut(self) -> None:
        self._last = None

    def observe(
        self, frame: np.ndarray, time: float | None, transport: Transport, *beside: Callable[[], None]
    ) -> Observation:
        """Also runs the tasks `beside`, which must leave the network alone."""
        follows = self._last is not None
        previous, last = self._last or (None, blank(frame.shape[0], frame.shape[1], self._engine.device))
        self._repeats = self._repeats + 1 if previous is not None and np.array_equal(frame, previous) else 0
        if 0 < self._repeats <= _STUTTERS and last.sight.age > 1:
            self._engine.share(beside)
            return Observation(last, _unmoved(last), (0, 0))

        pace = self._clock.pace(time, follows=follows)
        pixels, differs = torch.from_numpy(frame), not self._repeats
        percept = perceive(self._engine, self._network, transport, last, pixels, *beside, pace=pace, differs=differs)
        self._last = frame, percept
        paces = self._pace, 0 if self._repeats else pace
        self._pace = paces[1]
        return Observation(last, percept, paces)


def _unmoved(percept: Percept) -> Percept:
    """The same frame again: nothing has moved, nothing is new, and the forecast stands."""
    sight, sequel = percept.sight, percept.sequel
    sight = sight._replace(flows=[torch.zeros_like(v) for v in sight.flows])
    sequel = sequel._replace(flow=torch.zeros_like(sequel.flow), surprise=torch.zeros_like(sequel.surprise))
    return percept._replace(sight=sight, sequel=sequel)
