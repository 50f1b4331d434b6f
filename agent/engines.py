"""How the step's two pure functions are run on each kind of device. The maths is the same on all."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from .recordings import Graph, Trace, signature

T = TypeVar("T")
_TRACE_AT = 5  # Calls at one size. Tracing takes about ten steps' time, which a pair of pictures would not repay.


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

    def run(self, task: Callable[[], T]) -> T:
        """Runs a whole step."""
        return task()

    def both(self, first: Callable[[], T], second: Callable[[], None]) -> T:
        """Runs two tasks that do not depend on each other, from within `run`."""
        result = first()
        second()
        return result


class Lanes(Engine):
    """Inference and learning side by side, each on half of PyTorch's threads.

    Both are thousands of small operations, which gain far less from being split over cores one by one.
    """

    def __init__(self, device: torch.device) -> None:
        super().__init__(device)
        self._threads = self._calls = 0
        self._signature: list[Any] = []
        self._trace: Trace | None = None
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
        if (shapes := signature(arguments)) != self._signature:
            self._signature, self._calls, self._trace = shapes, 0, None
        self._calls += 1
        if self._calls == _TRACE_AT:
            self._trace = Trace(function, arguments)
        return function(*arguments) if self._trace is None else self._trace.replay(arguments)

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
        # A new size of frame replaces its graph, while each sort of batch keeps its own.
        shapes = signature(arguments)
        key = function.__name__, *(type(leaf) if isinstance(leaf, torch.Size) else leaf for leaf in shapes)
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
