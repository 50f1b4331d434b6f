"""A call of a pure function with fixed shapes, recorded once and replayed without Python."""

import threading
import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_flatten, tree_leaves, tree_map_only, tree_unflatten

_TRACING = threading.Lock()  # The tracer and the warning filters keep global state, and both lanes trace.


def signature(arguments: Any) -> list[Any]:
    """A recording serves all arguments of which this is the same."""
    return [getattr(leaf, "shape", leaf) for leaf in tree_leaves(arguments)]


def sort_of(function: Callable[..., Any], shapes: list[Any]) -> tuple[Any, ...]:
    """Calls of one sort share a place for a recording: each sort of batch keeps its own, and a new size replaces it."""
    return function.__name__, *(type(leaf) if isinstance(leaf, torch.Size) else leaf for leaf in shapes)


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


class _Flattened(nn.Module):
    """A call as the tracer wants it: from tensors to tensors, and owning the weights that it reads."""

    def __init__(self, function: Callable[..., Any], arguments: Any) -> None:
        super().__init__()
        self.networks = nn.ModuleList(leaf for leaf in arguments if isinstance(leaf, nn.Module))
        self._function, self._arguments = function, arguments

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        values = iter(tensors)
        with _Traceable():
            result = self._function(*tree_map_only(Tensor, lambda _: next(values), self._arguments))
        leaves, self.structure = tree_flatten(result)
        return tuple(leaves)


class Trace:
    """One call, for TorchScript's interpreter. It needs no compiler, and only its gradients round differently.

    A replay never waits for another thread to let go of the GIL.
    """

    def __init__(self, function: Callable[..., Any], arguments: Any) -> None:
        module, examples = _Flattened(function, arguments), tuple(x.clone() for x in _tensors(arguments))
        with _TRACING, warnings.catch_warnings(action="ignore"):  # Of constant sizes, and of the API's deprecation.
            self._script = torch.jit.trace(module, examples, check_trace=False)
        self._structure = module.structure

    def replay(self, arguments: Any) -> Any:
        with torch.jit.optimized_execution(False):
            return tree_unflatten(self._script(*_tensors(arguments)), self._structure)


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

    def replay(self, arguments: Any) -> Any:
        """The results are copies, which the next replay leaves alone."""
        values = [x if x.is_cuda else x.pin_memory() for x in _tensors(arguments)]
        for target, value in zip(self._inputs, values, strict=True):
            target.copy_(value, non_blocking=True)
        self._graph.replay()
        return tree_map_only(Tensor, torch.clone, self._outputs)
