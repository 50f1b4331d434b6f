"""Perception over time: cuts, repeated frames and uneven timing."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import torch

from .clock import Clock
from .engines import Engine
from .network import Network
from .perception import Percept, blank, perceive
from .predictor import render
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

    def admit(self, frame: np.ndarray, time: float | None, transport: Transport) -> Callable[[], Observation]:
        """Does the short steps that need the GIL. What it returns does the rest, and may run beside other work."""
        follows = self._last is not None
        previous, last = self._last or (None, blank(frame.shape[0], frame.shape[1], self._engine.device))
        self._repeats = self._repeats + 1 if previous is not None and np.array_equal(frame, previous) else 0
        if 0 < self._repeats <= _STUTTERS and last.sight.age > 1:
            return partial(Observation, last, _unmoved(last), (0, 0))

        pace = self._clock.pace(time, follows=follows)
        inputs = torch.from_numpy(frame), torch.tensor(pace), torch.tensor(float(not self._repeats))

        def observe() -> Observation:
            before = last if pace == 1 else _retimed(last, pace)
            percept = self._engine.infer(perceive, self._network, transport, before, *inputs)
            self._last = frame, percept
            paces = self._pace, 0 if self._repeats else pace
            self._pace = paces[1]
            return Observation(last, percept, paces)

        return observe


def _retimed(percept: Percept, pace: float) -> Percept:
    """Surprise is measured against the forecast for the time that really passed."""
    forecast = render(percept.sight.pictures, percept.outlook.plan, pace).clamp(0, 1)
    return percept._replace(outlook=percept.outlook._replace(forecast=forecast))


def _unmoved(percept: Percept) -> Percept:
    """The same frame again: nothing has moved, nothing is new, and the forecast stands."""
    sight, outlook = percept.sight, percept.outlook
    sight = sight._replace(flow=torch.zeros_like(sight.flow), flows=[torch.zeros_like(v) for v in sight.flows])
    return percept._replace(sight=sight, outlook=outlook._replace(surprise=torch.zeros_like(outlook.surprise)))
