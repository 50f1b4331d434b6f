"""A call of a function with fixed shapes, recorded once and replayed without Python."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, Protocol, TypeVar

from torch import Size, Tensor
from torch.utils._pytree import tree_map_only

T = TypeVar("T")


class Recording(Protocol):
    def replay(self, tensors: list[Tensor]) -> Any: ...


class Recordings:
    """One recording for each sort of call: a function, and whatever in its arguments is not a tensor.

    A function runs plainly until its `patience`-th call. New shapes drop a recording and restart that count.
    """

    def __init__(self, patience: int) -> None:
        self._patience = patience
        self._calls: Counter[str] = Counter()
        self._shapes: dict[tuple[Any, ...], list[Size]] = {}
        self.made: dict[tuple[Any, ...], Recording] = {}

    def call(
        self, record: Callable[[Callable[..., T], Any], Recording], function: Callable[..., T], arguments: Any
    ) -> T:
        name, leaves = function.__name__, _leaves(arguments)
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


def _leaves(tree: Any) -> list[Any]:
    """Of nested tuples and lists, in under half the time of PyTorch's `tree_leaves`."""
    return [leaf for branch in tree for leaf in (_leaves(branch) if isinstance(branch, tuple | list) else (branch,))]


def tensors_in(tree: Any) -> list[Tensor]:
    return [leaf for leaf in _leaves([tree]) if isinstance(leaf, Tensor)]


def with_tensors(tree: T, tensors: Iterable[Tensor]) -> T:
    """The same tree with its tensors replaced, in order, by the first of these."""
    values = iter(tensors)
    return tree_map_only(Tensor, lambda _: next(values), tree)
