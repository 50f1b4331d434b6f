"""How fast the learner has been going lately."""

import time
from collections import deque
from statistics import fmean
from typing import NamedTuple

_WINDOW_SECONDS = 3.0


class _Step(NamedTuple):
    ended: float
    seconds: float
    latency: float


class Throughput:
    def __init__(self) -> None:
        self._steps: deque[_Step] = deque(maxlen=256)

    def add(self, seconds: float, latency: float) -> None:
        self._steps.append(_Step(time.monotonic(), seconds, latency))

    def read(self) -> tuple[float, float, float]:
        """Steps a second, seconds a step, and seconds from a frame's arrival to its result."""
        steps, now = self._steps.copy(), time.monotonic()
        if not steps:
            return 0.0, 0.0, 0.0
        window = max(_WINDOW_SECONDS, 3 * steps[-1].seconds)
        recent = [step for step in steps if now - step.ended < window]
        if len(recent) == 1:  # As in a still scene.
            recent = list(steps)[-2:]
        if len(recent) < 2:
            return 0.0, steps[-1].seconds, steps[-1].latency
        rate = (len(recent) - 1) / max(recent[-1].ended - recent[0].ended, 1e-6)
        return rate, fmean(step.seconds for step in recent), fmean(step.latency for step in recent)
