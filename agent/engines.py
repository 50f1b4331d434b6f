"""How the step's two pure functions are run on each kind of device. The maths is the same on all."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from .recordings import Graph, Trace, signature, sort_of

T = TypeVar("T")
# Calls before a trace is made. Inference's takes about ten steps' time, which a pair of pictures would not repay. Each
# sort of batch's takes six, and saves a tenth of a step on each replay.
_TRACE_INFERENCE_AT, _TRACE_LEARNING_AT = 5, 60


class Engine:
    """Plain calls, one after the other."""

    def __init__(self, device: torch.device) -> None:
        self.device = device

    def call(self, precision: torch.dtype, function: Callable[..., T], *arguments: Any) -> T:
        """Runs `function` on the device. Tensors in the arguments may be on the host."""
        return function(*tree_map_only(Tensor, lambda x: x.to(self.device), arguments))

    def infer(self, function: Callable[..., T], *arguments: Any) -> T:
        """The same, for the one function that needs no gradient."""
        return self.call(torch.float16, function, *arguments)

    def forward(self, function: Callable[..., T], *arguments: Any) -> T:
        """Runs the forward pass of a function that is within `call`."""
        return function(*arguments)

    def run(self, task: Callable[[], T]) -> T:
        """Runs a whole step."""
        return task()

    def both(self, first: Callable[[], T], second: Callable[[], None]) -> T:
        """Runs two tasks that do not depend on each other, from within `run`."""
        result = first()
        second()
        return result


@dataclass
class _Calls:
    shapes: list[Any]
    count: int = 0
    trace: Trace | None = None


class Lanes(Engine):
    """Inference and learning side by side, each on half of PyTorch's threads.

    Both are thousands of small operations, which gain far less from being split over cores one by one.
    """

    def __init__(self, device: torch.device) -> None:
        super().__init__(device)
        self._threads = 0
        self._sorts: dict[tuple[Any, ...], _Calls] = {}
        self._lanes: list[ThreadPoolExecutor] = []

    def _share(self, threads: int) -> None:
        shares = [threads - threads // 2, threads // 2] if threads > 1 else [1]
        self._threads, self._lanes = threads, [ThreadPoolExecutor(1, "ownflow-lane") for _ in shares]
        for lane, share in zip(self._lanes, shares, strict=True):
            lane.submit(_prepare_lane, share).result()
        torch.set_num_threads(threads)  # The lanes' calls also changed the default for new threads.

    def call(self, precision: torch.dtype, function: Callable[..., T], *arguments: Any) -> T:
        return function(*arguments)

    def infer(self, function: Callable[..., T], *arguments: Any) -> T:
        with torch.inference_mode():
            return self._traced(_TRACE_INFERENCE_AT, function, arguments)

    def forward(self, function: Callable[..., T], *arguments: Any) -> T:
        return self._traced(_TRACE_LEARNING_AT, function, arguments)

    def _traced(self, patience: int, function: Callable[..., T], arguments: Any) -> T:
        shapes = signature(arguments)
        sort = sort_of(function, shapes)
        if (calls := self._sorts.get(sort)) is None or calls.shapes != shapes:
            calls = self._sorts[sort] = _Calls(shapes)
        calls.count += 1
        if calls.count == patience:
            calls.trace = Trace(function, arguments)
        return function(*arguments) if calls.trace is None else calls.trace.replay(arguments)

    def run(self, task: Callable[[], T]) -> T:
        if (threads := torch.get_num_threads()) != self._threads:
            self._share(threads)
        return _finish(self._lanes[0], task, lambda: None)[0]

    def both(self, first: Callable[[], T], second: Callable[[], None]) -> T:
        return _finish(self._lanes[1], second, first)[1] if self._lanes[1:] else super().both(first, second)


def _prepare_lane(threads: int) -> None:
    torch.get_num_threads()  # A thread's first call resets its count to the default.
    torch.set_num_threads(threads)
    # Freeing one large block raises glibc's trim threshold, so each step reuses the last one's pages.
    torch.empty(30 << 20, dtype=torch.uint8)
    torch.set_flush_denormal(True)  # Fading states would otherwise slow the arithmetic many times over.


def _finish(lane: ThreadPoolExecutor, there: Callable[[], Any], here: Callable[[], Any]) -> tuple[Any, Any]:
    """Waits for the lane even after an error or a Ctrl-C, so that nobody meets a half-made step."""
    future = lane.submit(there)
    try:
        result = here()
        return future.result(), result
    finally:
        future.exception()


class Graphs(Engine):
    """Keeps one CUDA graph for each function and set of arguments. A new shape replaces it."""

    def __init__(self, device: torch.device) -> None:
        super().__init__(device)
        self._graphs: dict[tuple[Any, ...], tuple[list[Any], Graph]] = {}
        self._has_bfloat16 = torch.cuda.get_device_capability(device) >= (8, 0)

    def call(self, precision: torch.dtype, function: Callable[..., T], *arguments: Any) -> T:
        shapes = signature(arguments)
        key = sort_of(function, shapes)
        if key not in self._graphs or self._graphs[key][0] != shapes:
            if precision == torch.bfloat16 and not self._has_bfloat16:
                precision = torch.float32
            self._graphs[key] = shapes, Graph(self.device, precision, function, arguments)
        return self._graphs[key][1].replay(arguments)

    def run(self, task: Callable[[], T]) -> T:
        with torch.cuda.device(self.device):
            return task()


def engine_for(device: torch.device) -> Engine:
    return {"cpu": Lanes, "cuda": Graphs}.get(device.type, Engine)(device)
