"""A call of a pure function with fixed shapes, recorded once and replayed without Python."""

import threading
import warnings
from collections import Counter
from collections.abc import Callable
from typing import Any, Protocol, TypeVar

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_flatten, tree_leaves, tree_map_only, tree_unflatten

T = TypeVar("T")
_TRACING = threading.Lock()  # The tracer and the warning filters keep global state, and both lanes trace.


class Recording(Protocol):
    def replay(self, tensors: list[Tensor]) -> Any: ...


class Recordings:
    """One recording for each sort of call: a function, and whatever in its arguments is not a tensor.

    A function runs plainly until its `patience`-th call. New shapes drop a recording and restart that count.
    """

    def __init__(self, patience: int) -> None:
        self._patience = patience
        self._calls: Counter[str] = Counter()
        self._shapes: dict[tuple[Any, ...], list[torch.Size]] = {}
        self.made: dict[tuple[Any, ...], Recording] = {}

    def call(
        self, record: Callable[[Callable[..., T], Any], Recording], function: Callable[..., T], arguments: Any
    ) -> T:
        name, leaves = function.__name__, tree_leaves(arguments)
        sort = name, *(Tensor if isinstance(leaf, Tensor) else leaf for leaf in leaves)
        tensors = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
        shapes = [tensor.shape for tensor in tensors]
        if self._shapes.setdefault(sort, shapes) != shapes:
            self._shapes[sort], self._calls[name] = shapes, 0
            self.made.pop(sort, None)
        self._calls[name] += 1
        if sort not in self.made and self._calls[name] >= self._patience:
            self.made[sort] = record(function, arguments)
        return self.made[sort].replay(tensors) if sort in self.made else function(*arguments)


def _tensors(arguments: Any) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(arguments) if isinstance(leaf, Tensor)]


class _Traceable(TorchFunctionMode):
    """Keeps sizes as numbers, which the tracer would make tensors, and spells out `no_grad`, which it would miss."""

    def __init__(self) -> None:
        super().__init__()
        self._differentiable = torch.is_grad_enabled()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if self._differentiable and not torch.is_grad_enabled():
            args = tree_map_only(Tensor, lambda x: x.detach() if x.requires_grad else x, args)
        result = func(*args, **(kwargs or {}))
        return torch.Size(map(int, result)) if isinstance(result, torch.Size) else result


class Trace:
    """One call, for TorchScript's interpreter. It needs no compiler, and only its gradients round differently.

    A replay never waits for another thread to let go of the GIL.
    """

    def __init__(self, function: Callable[..., Any], arguments: Any) -> None:
        # The tracer knows an input by its identity, so it finds the weights wherever the function reads them.
        networks = nn.ModuleList(leaf for leaf in arguments if isinstance(leaf, nn.Module))
        self._weights = *networks.parameters(), *networks.buffers()

        def flattened(*tensors: Tensor) -> tuple[Tensor, ...]:
            values = iter(tensors)
            with _Traceable():
                result = function(*tree_map_only(Tensor, lambda _: next(values), arguments))
            leaves, self._structure = tree_flatten(result)
            return tuple(leaves)

        examples = *(x.clone() for x in _tensors(arguments)), *self._weights
        with _TRACING, warnings.catch_warnings(action="ignore"):  # Of constant sizes, and of the API's deprecation.
            self._script = torch.jit.trace(flattened, examples, check_trace=False)

    def replay(self, tensors: list[Tensor]) -> Any:
        with torch.jit.optimized_execution(False):
            return tree_unflatten(self._script(*tensors, *self._weights), self._structure)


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
            self._outputs = run()

    def replay(self, tensors: list[Tensor]) -> Any:
        """The results are copies, which the next replay leaves alone."""
        values = [x if x.is_cuda else x.pin_memory() for x in tensors]
        for target, value in zip(self._inputs, values, strict=True):
            target.copy_(value, non_blocking=True)
        self._graph.replay()
        return tree_map_only(Tensor, torch.clone, self._outputs)
