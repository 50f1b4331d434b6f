"""How the step's two pure functions are run on each kind of device. The maths is the same on all."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.utils._pytree import tree_flatten, tree_map_only, tree_unflatten

T = TypeVar("T")


class Engine:
    """Plain calls, one after the other."""

    def __init__(self, device: torch.device) -> None:
        self.device = device

    def call(self, precision: torch.dtype, function: Callable[..., T], *arguments: Any) -> T:
        """Runs `function` on the device. Tensors in the arguments may be on the host."""
        return function(*tree_map_only(Tensor, lambda x: x.to(self.device), arguments))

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
        self._threads = 0
        self._lanes: list[ThreadPoolExecutor] = []

    def _share(self, threads: int) -> None:
        shares = [threads - threads // 2, threads // 2] if threads > 1 else [1]
        self._threads, self._lanes = threads, [ThreadPoolExecutor(1, "ownflow-lane") for _ in shares]
        for lane, share in zip(self._lanes, shares, strict=True):
            lane.submit(_prepare_lane, share).result()
        torch.set_num_threads(threads)  # The lanes' calls also changed the default for new threads.

    def call(self, precision: torch.dtype, function: Callable[..., T], *arguments: Any) -> T:
        return function(*arguments)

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


class Graph:
    """One call in mixed precision, captured as a CUDA graph and replayed on new values of the same shapes."""

    def __init__(
        self, device: torch.device, precision: torch.dtype, function: Callable[..., Any], arguments: Any
    ) -> None:
        self._arguments = tree_map_only(Tensor, lambda x: x.to(device, copy=True), arguments)
        self._inputs = _tensors(self._arguments)

        def run() -> Any:
            with torch.autocast("cuda", precision, precision != torch.float32, cache_enabled=False):
                return function(*self._arguments)

        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(3):  # Libraries choose kernels and allocate workspaces on their first calls.
                run()
        torch.cuda.current_stream().wait_stream(stream)
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph, stream=stream, capture_error_mode="thread_local"):
            self._outputs, self._structure = tree_flatten(run())

    def replay(self, arguments: Any) -> Any:
        """The results are copies, which the next replay leaves alone."""
        values = [x if x.is_cuda else x.pin_memory() for x in _tensors(arguments)]
        for target, value in zip(self._inputs, values, strict=True):
            target.copy_(value, non_blocking=True)
        self._graph.replay()
        return tree_unflatten([x.clone() for x in self._outputs], self._structure)


def _tensors(arguments: Any) -> list[Tensor]:
    return [leaf for leaf in tree_flatten(arguments)[0] if isinstance(leaf, Tensor)]


class Graphs(Engine):
    """Keeps one CUDA graph for each function and set of arguments. A new shape or setting replaces it."""

    def __init__(self, device: torch.device) -> None:
        super().__init__(device)
        self._graphs: dict[tuple[str, int], tuple[list[Any], Graph]] = {}
        self._has_bfloat16 = torch.cuda.get_device_capability(device) >= (8, 0)

    def call(self, precision: torch.dtype, function: Callable[..., T], *arguments: Any) -> T:
        leaves = tree_flatten(arguments)[0]
        key, signature = (function.__name__, len(leaves)), [getattr(leaf, "shape", leaf) for leaf in leaves]
        if key not in self._graphs or self._graphs[key][0] != signature:
            if precision == torch.bfloat16 and not self._has_bfloat16:
                precision = torch.float32
            self._graphs[key] = signature, Graph(self.device, precision, function, arguments)
        return self._graphs[key][1].replay(arguments)

    def run(self, task: Callable[[], T]) -> T:
        with torch.cuda.device(self.device):
            return task()


def engine_for(device: torch.device) -> Engine:
    return {"cpu": Lanes, "cuda": Graphs}.get(device.type, Engine)(device)
