"""CUDA's engine: each part of a step is one CUDA graph, and each of its stages a branch of that graph."""

import threading
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.cuda import Stream

from ..errors import CaptureFailed
from .engines import Engine, RecordingEngine, Tasks
from .recordings import Recordings
from .trees import copy_each, in_float32, take_apart, tensors_in, with_tensors

_TURN = threading.Lock()  # The agents of one process share their streams, so their steps take turns.
_MOST_UNUSED = 512 << 20  # Bytes that graphs which nobody needs may hold, before all are captured anew.


@dataclass(eq=False)
class _Capture:
    graph: torch.cuda.CUDAGraph
    device: torch.device
    outputs: list[Tensor]
    bytes: int
    owner: "weakref.ref[Graph]"


# Destroying a graph frees the cuBLAS workspace of its capture stream, which other graphs from that stream still use
# (pytorch#193402). So this list alone keeps the process's graphs, and they are only ever destroyed all together.
_CAPTURES: list[_Capture] = []


def _sweep() -> None:
    if sum(capture.bytes for capture in _CAPTURES if capture.owner() is None) > _MOST_UNUSED:
        for device in {capture.device for capture in _CAPTURES}:
            torch.cuda.synchronize(device)
        _CAPTURES.clear()


@cache
def _stream(device: torch.device, job: str) -> Stream:
    """One for each job. cuBLAS has a workspace for each stream, which graphs that run together must not share."""
    return Stream(device)


class Graphs(RecordingEngine):
    """Inference runs on the caller's stream. The tasks beside it have another, and the host while it runs."""

    def __init__(self, device: torch.device) -> None:
        super().__init__(device, Recordings(partial(Graph, device), 1))
        self._side = _stream(device, "beside")

    def call[T](self, function: Callable[..., T], *arguments: Any) -> T:
        return super().call(function, *arguments) if self._obstacle else self.recordings.call(function, arguments)

    def overlap[T](self, function: Callable[..., T], arguments: tuple[Any, ...], beside: Tasks) -> T:
        if self._obstacle:
            return super().overlap(function, arguments, beside)
        self._side.wait_stream(torch.cuda.current_stream(self.device))
        result = self.recordings.call(function, arguments)
        with torch.cuda.stream(self._side):
            self.share(beside)
        return result

    def join(self) -> None:
        torch.cuda.current_stream(self.device).wait_stream(self._side)

    def run[T](self, task: Callable[[], T]) -> T:
        with _TURN, torch.cuda.device(self.device):
            self._forget_if_changed()
            _sweep()
            try:
                return task()
            except BaseException:
                self.join()
                raise


class Branches(Engine):
    """Within a graph: a stage waits only for the stages that made its arguments.

    Its kernels are mostly too small to fill a GPU, so stages side by side take hardly longer than one.
    """

    def __init__(self, device: torch.device) -> None:
        super().__init__(device)
        self._makers: dict[int, tuple[Tensor, Stream]] = {}  # By id. Holding a result keeps its memory from reuse.

    def infer[T](self, function: Callable[..., T], *arguments: Any) -> T:
        """Inference's networks run in float16. Learning's are too small to repay the conversions."""
        with torch.autocast("cuda", torch.float16, self.device.type == "cuda", cache_enabled=False):
            return self._branch(function, lambda *values: in_float32(Engine.infer(self, function, *values)), arguments)

    def forward[T](self, function: Callable[..., T], *arguments: Any) -> T:
        return self._branch(function, partial(super().forward, function), arguments)

    def _branch[T](self, function: Callable[..., T], run: Callable[..., Any], arguments: tuple[Any, ...]) -> T:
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
        self._captured: Callable[[], _Capture | None] = lambda: None

    def replay(self, tensors: list[Tensor]) -> Any:
        """The results are copies, which the next replay leaves alone."""
        self._inputs.fill(tensors)
        if (capture := self._captured()) is None:
            outputs = self._capture()
        else:
            capture.graph.replay()
            outputs = capture.outputs
        return self._build(_copies(outputs))

    def _run(self) -> list[Tensor]:
        engine = Branches(self._device)
        result = self._function(engine, *self._arguments)
        engine.join()
        outputs, self._build = take_apart(result)
        return [x.contiguous() for x in outputs]

    def _capture(self) -> list[Tensor]:
        graph, stream = torch.cuda.CUDAGraph(), _stream(self._device, self._function.__name__)
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            outputs = self._run()
        # It is kept from the start, since destroying even a failed one would harm the others.
        _CAPTURES.append(capture := _Capture(graph, self._device, [], 0, weakref.ref(self)))
        try:
            with torch.cuda.graph(graph, stream=stream, capture_error_mode="relaxed"):  # Other threads read fields.
                reserved = torch.cuda.memory_reserved()
                capture.outputs = self._run()
                capture.bytes = torch.cuda.memory_reserved() - reserved
        except Exception as error:
            name, cause = self._function.__name__, f"{type(error).__name__}: {error}"
            raise CaptureFailed(f"cannot capture {name} as a CUDA graph; start again the plain way. {cause}") from error
        self._captured = weakref.ref(capture)
        return outputs


def _copies(tensors: list[Tensor]) -> list[Tensor]:
    """The float32 ones, which are nearly all, in one kernel."""
    floats = [x for x in tensors if x.dtype == torch.float32]
    copied = iter(floats and torch._foreach_mul(floats, 1))
    return [next(copied) if x.dtype == torch.float32 else x.clone() for x in tensors]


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
            copy_each(self._resident, [x for x in tensors if not x.is_cpu])
