"""The list of kernels that a call runs, and a fixed place for each temporary that they write."""

from bisect import insort
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch._ops import OpOverload
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils._python_dispatch import TorchDispatchMode

COPIES = (torch.ops.aten.clone.default, torch.ops.aten._to_copy.default)
_ALIGNMENT = 64


@dataclass(eq=False)
class Block:
    """A storage. One that is not `fixed` lies elsewhere in each replay: an argument, a result, or a kernel's own."""

    size: int
    fixed: bool
    storage: torch.UntypedStorage | None = None  # Given if it is older than the call, as a weight is.
    last: int = 0  # The last kernel that uses it.
    start: int = 0  # In the arena.


class Slot(NamedTuple):
    """A tensor, without its values."""

    block: Block
    dtype: torch.dtype
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class Kernel(NamedTuple):
    op: OpOverload
    arguments: list[Any]  # All of them, with slots for tensors.
    results: list[Any]
    born: list[Block]


def reads_values(kernel: Kernel) -> bool:
    """Whether it hands a value to Python, or gives a shape that depends on one. A replay would keep the first's."""
    if kernel.op is torch.ops.aten.index.Tensor:
        return any(index is not None and index.dtype == torch.bool for index in kernel.arguments[1])
    return not {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}.isdisjoint(kernel.op.tags)


@cache
def writing(op: OpOverload) -> OpOverload | None:
    """The same operation with a tensor to write into, unless it would only copy its result there.

    A tape tells overloads apart by their types alone, so it would take `min(x, out=y)` for `min(x, y)`.
    """
    if op in COPIES:
        return torch.ops.aten.copy_.default
    wanted = [(x.name, x.type) for x in op._schema.arguments]
    overloads = [getattr(op.overloadpacket, name) for name in op.overloadpacket.overloads()]
    types = [[x.type for x in other._schema.arguments] for other in overloads]
    for other, its_types in zip(overloads, types, strict=True):
        arguments = other._schema.arguments
        if arguments and arguments[-1].is_out and [(x.name, x.type) for x in arguments[:-1]] == wanted:
            direct = torch._C._dispatch_has_kernel_for_dispatch_key(other.name(), "CPU")
            return other if direct and types.count(its_types) == 1 else None
    return None


@cache
def _signature(op: OpOverload) -> tuple[list[tuple[str, Any]], list[int], int]:
    """Each argument's name and default, which of them are tensors, and the number of results."""
    arguments = op._schema.arguments
    tensors = [k for k, x in enumerate(arguments) if isinstance(x.type, torch.TensorType)]
    return [(x.name, x.default_value) for x in arguments], tensors, len(op._schema.returns)


class Listener(TorchDispatchMode):
    """Lists the kernels that run while it is entered, those of a backward pass included."""

    def __init__(self, inputs: list[Tensor]) -> None:
        super().__init__()
        self.kernels: list[Kernel] = []
        self._blocks = {StorageWeakRef(x.untyped_storage()): Block(x.nbytes, fixed=False) for x in inputs}

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Or the first call would import the compiler, which takes seconds.

    def slots(self, value: Any, maker: Kernel | None = None) -> Any:
        if not isinstance(value, Tensor):
            return [self.slots(x, maker) for x in value] if isinstance(value, list | tuple) else value
        storage = value.untyped_storage()
        if (block := self._blocks.get(key := StorageWeakRef(storage))) is None:
            block = self._blocks[key] = Block(storage.nbytes(), True, None if maker else storage)
            if maker:
                block.fixed = writing(maker.op) is not None
                maker.born.append(block)
        block.last = len(self.kernels)
        return Slot(block, value.dtype, int(value.storage_offset()), value.shape, value.stride())

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        (defaults, tensors, count), kwargs = _signature(func), kwargs or {}
        arguments = [*args, *(kwargs.get(*default) for default in defaults[len(args) :])]
        for k in tensors:
            if not isinstance(arguments[k], Tensor):  # PyTorch would convert the number in every call.
                arguments[k] = torch.scalar_tensor(arguments[k], dtype=torch.result_type(*args[:2]))
        kernel, result = Kernel(func, self.slots(arguments), [], []), func(*args, **kwargs)
        kernel.results.extend(self.slots([result] if count == 1 else result or [], kernel))
        self.kernels.append(kernel)
        return result


def lay_out(kernels: list[Kernel]) -> int:
    """Gives each fixed temporary the lowest place that is free while it lives, and returns the arena's size."""
    live: list[Block] = []
    size = 0
    for now, kernel in enumerate(kernels):
        for block in (block for block in kernel.born if block.fixed):
            live = [other for other in live if other.last >= now]
            for other in live:
                if block.start + block.size <= other.start:
                    break
                block.start = other.start + other.size + -other.size % _ALIGNMENT
            insort(live, block, key=lambda other: (other.start, other.size))
            size = max(size, block.start + block.size)
    return size
