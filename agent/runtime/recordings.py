"""A call of a function with fixed shapes, recorded once and replayed without Python."""

from collections import Counter
from collections.abc import Callable
from typing import Any, Protocol

from torch import Size, Tensor

from .trees import leaves


class Recording(Protocol):
    def replay(self, tensors: list[Tensor]) -> Any: ...


class Recordings:
    """One recording for each sort of call: a function, and whatever in its arguments is not a tensor.

    A function runs plainly until its `patience`-th call. New shapes drop a recording and restart that count.
    """

    def __init__(self, record: Callable[[Callable[..., Any], Any], Recording], patience: int) -> None:
        self._record, self._patience = record, patience
        self._calls: Counter[str] = Counter()
        self._shapes: dict[tuple[Any, ...], list[Size]] = {}
        self.made: dict[tuple[Any, ...], Recording] = {}

    def clear(self) -> None:
        self._calls, self._shapes, self.made = Counter(), {}, {}

    def call[T](self, function: Callable[..., T], arguments: Any) -> T:
        name, values = function.__name__, leaves(arguments)
        sort = name, *(Tensor if isinstance(value, Tensor) else value for value in values)
        tensors = [value for value in values if isinstance(value, Tensor)]
        shapes = [tensor.shape for tensor in tensors]
        if self._shapes.setdefault(sort, shapes) != shapes:
            self._shapes[sort], self._calls[name] = shapes, 0
            self.made.pop(sort, None)
        self._calls[name] += 1
        if sort not in self.made and self._calls[name] >= self._patience:
            self.made[sort] = self._record(function, arguments)
        return self.made[sort].replay(tensors) if sort in self.made else function(*arguments)
