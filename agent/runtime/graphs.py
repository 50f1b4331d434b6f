"""CUDA's engine: each part of a step is one CUDA graph, and each of its stages a branch of that graph."""

import threading
from collections.abc import Callable
from functools import cache, partial
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.cuda import Stream
from torch.utils._pytree import tree_flatten, tree_map, tree_unflatten

from .engines import Engine, MixedPrecision, Tasks
from .recordings import Recordings, tensors_in, with_tensors

T = TypeVar("T")
_TURN = threading.Lock()  # The agents of one process share their streams, so their steps take turns.


@cache
def _stream(device: torch.device, job: str) -> Stream:
    """One for each job. cuBLAS has a workspace for each stream, which graphs that run together must not share."""
    return Stream(device)


class Graphs(Engine):
    """Inference runs on the caller's stream. The tasks beside it have another, and the host while it runs."""

    def __init__(self, device: torch.device) -> None:
        super().__init__(device)
        self._graphs, self._side = Recordings(1), _stream(device, "beside")

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        return self._graphs.call(partial(Graph, self.device), function, arguments)

    def overlap(self, function: Callable[..., T], arguments: tuple[Any, ...], beside: Tasks) -> T:
        self._side.wait_stream(torch.cuda.current_stream(self.device))
        result = self._graphs.call(partial(Graph, self.device), function, arguments)
        with torch.cuda.stream(self._side):
            self.share(beside)
        return result

    def join(self) -> None:
        torch.cuda.current_stream(self.device).wait_stream(self._side)

    def run(self, task: Callable[[], T]) -> T:
        with _TURN, torch.cuda.device(self.device):
            try:
                return task()
            except BaseException:
                self.join()
                raise


class Branches(MixedPrecision):
    """Within a graph: a stage waits only for the stages that made its arguments.

    Its kernels are mostly too small to fill a GPU, so stages side by side take hardly longer than one.
    """

    def __init__(self, device: torch.device) -> None:
        super().__init__(device)
        self._makers: dict[int, tuple[Tensor, Stream]] = {}  # By id. Holding a result keeps its memory from reuse.

    def infer(self, function: Callable[..., T], *arguments: Any) -> T:
        return self._branch(function, partial(super().infer, function), arguments)

    def forward(self, function: Callable[..., T], *arguments: Any) -> T:
        return self._branch(function, partial(super().forward, function), arguments)

    def _branch(self, function: Callable[..., T], run: Callable[..., Any], arguments: tuple[Any, ...]) -> T:
        stream, makers = _stream(self.device, function.__name__), self._makers
        sources = {makers[id(x)][1] for x in tensors_in(arguments) if id(x) in makers}
        for other in {torch.cuda.current_stream(), *sources}:
            stream.wait_stream(other)
        with torch.cuda.stream(stream):
            result = run(*arguments)
        self._makers = {id(x): (x, stream) for x in tensors_in(result)} | makers
        if not torch.cuda.is_current_stream_capturing():
            self.join()  # A first run fills caches that all stages read.
        return result

    def join(self) -> None:
        for stream in {stream for _, stream in self._makers.values()}:
            torch.cuda.current_stream().wait_stream(stream)


class Graph:
    """One sort of call. The first runs plainly, which lets the libraries choose kernels, and is then captured."""

    def __init__(self, device: torch.device, function: Callable[..., Any], arguments: Any) -> None:
        self._device, self._function, self._inputs = device, function, _Inputs(device, tensors_in(arguments))
        self._arguments = with_tensors(arguments, self._inputs.tensors)
        self._graph: torch.cuda.CUDAGraph | None = None

    def replay(self, tensors: list[Tensor]) -> Any:
        """The results are copies, which the next replay leaves alone."""
        self._inputs.fill(tensors)
        if self._graph is None:
            outputs = self._capture()
        else:
            self._graph.replay()
            outputs = self._outputs
        return tree_unflatten(outputs and torch._foreach_mul(outputs, 1), self._structure)

    def _run(self) -> list[Tensor]:
        engine = Branches(self._device)
        result = self._function(engine, *self._arguments)
        engine.join()
        outputs, self._structure = tree_flatten(tree_map(Tensor.contiguous, result))
        return outputs

    def _capture(self) -> list[Tensor]:
        graph, stream = torch.cuda.CUDAGraph(), _stream(self._device, self._function.__name__)
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            outputs = self._run()
        # Other threads go on reading fields, and the garbage collector may free another agent's graphs.
        with torch.cuda.graph(graph, stream=stream, capture_error_mode="relaxed"):
            self._outputs = self._run()
        self._graph = graph
        return outputs


class _Inputs:
    """A graph's arguments, at fixed addresses. Those from the host travel together in one page-locked buffer."""

    def __init__(self, device: torch.device, examples: list[Tensor]) -> None:
        sizes = [-(-x.nbytes // 256) * 256 * x.is_cpu for x in examples]
        self._staged = torch.empty(sum(sizes), dtype=torch.uint8, pin_memory=True)
        self._uploaded, self._sent = torch.empty_like(self._staged, device=device), torch.cuda.Event()

        def views(buffer: Tensor) -> list[Tensor]:
            pieces = zip(buffer.split(sizes) if sizes else (), examples, strict=True)
            return [piece[: x.nbytes].view(x.dtype).view(x.shape) for piece, x in pieces if x.is_cpu]

        self._slots, arrived = [view.numpy() for view in views(self._staged)], iter(views(self._uploaded))
        self.tensors = [next(arrived) if x.is_cpu else x.new_empty(x.shape) for x in examples]
        self._resident = [target for target, x in zip(self.tensors, examples, strict=True) if not x.is_cpu]

    def fill(self, tensors: list[Tensor]) -> None:
        if self._slots:
            self._sent.synchronize()
            for slot, value in zip(self._slots, (x for x in tensors if x.is_cpu), strict=True):
                np.copyto(slot, value.numpy())
            self._uploaded.copy_(self._staged, non_blocking=True)
            self._sent.record()
        if self._resident:
            torch._foreach_copy_(self._resident, [x for x in tensors if not x.is_cpu])
