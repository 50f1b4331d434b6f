"""What one step asks of a machine, and the most that the machine can do."""

from collections.abc import Callable
from functools import partial
from itertools import islice
from time import perf_counter
from typing import NamedTuple

import torch
from torch import Tensor

from .agent import Agent
from .runtime.traffic import Traffic
from .scenes import Tabletop
from .training.schedule import LEVELS


class Cost(NamedTuple):
    operations: float  # On tensors, leaving out views.
    flops: float  # In convolutions and matrix products.
    bytes: float  # Read and written, with no two operations fused.


def step_cost(size: tuple[int, int]) -> Cost:
    """The mean over one turn of each of the flow's levels, for frames of this width and height."""
    agent, scene = Agent("cpu", plain=True), Tabletop(size)
    for shot in islice(scene, len(LEVELS)):
        agent.step(shot.frame)
    with Traffic() as traffic:
        for shot in islice(scene, len(LEVELS)):
            agent.step(shot.frame)
    return Cost(*(total / len(LEVELS) for total in (traffic.operations, traffic.flops, traffic.bytes)))


def _best_seconds(task: Callable[[], Tensor]) -> float:
    times = []
    for _ in range(8):
        start = perf_counter()
        for _ in range(5):
            result = task()
        result[0, 0].item()  # Waits for a GPU.
        times.append((perf_counter() - start) / 5)
    return min(times)


def ceilings(device: torch.device) -> tuple[float, float]:
    """The device's float32 operations a second in a large matrix product, and its bytes a second in an addition."""
    side = 768 if device.type == "cpu" else 4096
    a, b, c = torch.rand(3, side, side, device=device)
    product, addition = (_best_seconds(partial(task, a, b, out=c)) for task in (torch.mm, torch.add))
    return 2 * side**3 / product, 3 * a.nbytes / addition
