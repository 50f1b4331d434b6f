"""What one step asks of a machine, and the most that the machine can do."""

from collections.abc import Callable
from functools import partial
from itertools import islice
from time import perf_counter
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torch.utils.flop_counter import FlopCounterMode

from .agent import Agent
from .runtime.engines import Engine
from .scenes import Tabletop
from .training.flow_levels import LEVELS


class Cost(NamedTuple):
    operations: float  # On tensors, leaving out views.
    flops: float  # In convolutions and matrix products.
    bytes: float  # Read and written, with no two operations fused.


class _Traffic(TorchDispatchMode):
    operations = bytes = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if not func.is_view:
            tensors = [leaf for leaf in tree_leaves((args, result)) if isinstance(leaf, Tensor)]
            self.operations += 1
            self.bytes += sum(min(x.nbytes, x.untyped_storage().nbytes()) for x in tensors)
        return result


def step_cost(size: tuple[int, int]) -> Cost:
    """The mean over one turn of each of the flow's levels, for frames of this width and height."""
    agent, scene = Agent("cpu", engine=Engine(torch.device("cpu"))), Tabletop(size)
    for shot in islice(scene, len(LEVELS)):
        agent.step(shot.frame)
    with _Traffic() as traffic, FlopCounterMode(display=False) as arithmetic:
        for shot in islice(scene, len(LEVELS)):
            agent.step(shot.frame)
    return Cost(*(total / len(LEVELS) for total in (traffic.operations, arithmetic.get_total_flops(), traffic.bytes)))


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
