"""How the step's pure functions are run on each kind of device. The maths is the same on all."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from threading import Lock
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from .recordings import Graph, Recordings, Trace

T = TypeVar("T")
_TRACE_AT = 5  # Calls of a function. Tracing takes about twenty steps' time, which a pair of pictures would not repay.


def once(task: Callable[[], T]) -> Callable[[], T]:
    """The task runs on the first thread that asks for its result. Any other waits for that."""
    lock, cached = Lock(), cache(task)

    def result() -> T:
        with lock:
            return cached()

    return result


class Engine:
    """Plain calls, one after the other."""

    def __init__(self, device: torch.device) -> None:
        self.device = device

    def call(self, precision: torch.dtype, function: Callable[..., T], *arguments: Any) -> T:
        """Runs `function` on the device. Tensors in the arguments may be on the host."""
        return function(*tree_map_only(Tensor, lambda x: x.to(self.device), arguments))

    def infer(self, function: Callable[..., T], *arguments: Any) -> T:
        """The same, for a function that needs no gradient."""
        return self.call(torch.float16, torch.inference_mode()(function), *arguments)

    def forward(self, function: Callable[..., T], *arguments: Any) -> T:
        """Runs the forward pass of a function that is within `call`."""
        return function(*arguments)

    def run(self, task: Callable[[], T]) -> T:
        """Runs a whole step."""
        return task()

    def share(self, tasks: Iterable[Callable[[], object]]) -> None:
        """Runs tasks that may overlap, from within `run`. They start in this order."""
        for task in tasks:
            task()


class Lanes(Engine):
    """Two tasks side by side, each on half of PyTorch's threads.

    A task is hundreds of small operations, which gain far less from being split over cores one by one.
    """

    def __init__(self, device: torch.device) -> None:
        super().__init__(device)
        self._threads = 0
        self._traces = Recordings(_TRACE_AT)
        self._lanes: list[ThreadPoolExecutor] = []

    def _open_lanes(self, threads: int) -> None:
        shares = [threads - threads // 2, threads // 2] if threads > 1 else [1]
        self._threads, self._lanes = threads, [ThreadPoolExecutor(1, "ownflow-lane") for _ in shares]
        for lane, share in zip(self._lanes, shares, strict=True):
            lane.submit(_prepare_lane, share).result()
        torch.set_num_threads(threads)  # The lanes' calls also changed the default for new threads.

    def call(self, precision: torch.dtype, function: Callable[..., T], *arguments: Any) -> T:
        return function(*arguments)

    def infer(self, function: Callable[..., T], *arguments: Any) -> T:
        with torch.inference_mode():
            return self._traces.call(Trace, function, arguments)

    def forward(self, function: Callable[..., T], *arguments: Any) -> T:
        return self._traces.call(Trace, function, arguments)

    def run(self, task: Callable[[], T]) -> T:
        if (threads := torch.get_num_threads()) != self._threads:
            self._open_lanes(threads)
        return _finish(self._lanes[0], task, lambda: None)

    def share(self, tasks: Iterable[Callable[[], object]]) -> None:
        drain = partial(super().share, iter(list(tasks)))
        if self._lanes[1:]:
            _finish(self._lanes[1], drain, drain)
        else:
            drain()


def _prepare_lane(threads: int) -> None:
    torch.get_num_threads()  # A thread's first call resets its count to the default.
    torch.set_num_threads(threads)
    # Freeing one large block raises glibc's trim threshold, so each step reuses the last one's pages.
    torch.empty(30 << 20, dtype=torch.uint8)
    torch.set_flush_denormal(True)  # Fading states would otherwise slow the arithmetic many times over.


def _finish(lane: ThreadPoolExecutor, there: Callable[[], T], here: Callable[[], None]) -> T:
    """Waits for the lane even after an error or a Ctrl-C, so that nobody meets a half-made step."""
    future = lane.submit(there)
    try:
        here()
        return future.result()
    finally:
        future.exception()


class Graphs(Engine):
    """Replays each function as a CUDA graph."""

    def __init__(self, device: torch.device) -> None:
        super().__init__(device)
        self._graphs = Recordings(1)
        self._has_bfloat16 = torch.cuda.get_device_capability(device) >= (8, 0)

    def call(self, precision: torch.dtype, function: Callable[..., T], *arguments: Any) -> T:
        if precision == torch.bfloat16 and not self._has_bfloat16:
            precision = torch.float32
        return self._graphs.call(partial(Graph, self.device, precision), function, arguments)

    def run(self, task: Callable[[], T]) -> T:
        with torch.cuda.device(self.device):
            return task()


def engine_for(device: torch.device) -> Engine:
    return {"cpu": Lanes, "cuda": Graphs}.get(device.type, Engine)(device)
