"""The CPU's answer to a CUDA graph: a call, played again as the bare kernels that it ran.

A plain step spends a third of its time on Python, autograd, views and `malloc`. On a tape the temporaries have fixed
places, so their views are made once. TorchScript's interpreter plays it, which needs no compiler and frees the GIL.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch._ops import OpOverload

from .kernels import COPIES, Kernel, Listener, Slot, lay_out, reads_values, writing
from .trees import take_apart, with_tensors

_FORMATS = (torch.contiguous_format, torch.preserve_format, torch.channels_last)  # As the interpreter numbers them.
_TENSOR = torch._C.TensorType.get()


class Tape:
    """One sort of call, on the first replay's shapes. Whatever else it reads or changes must stay where it is."""

    def __init__(self, function: Callable[..., Any], arguments: Any, arena: torch.UntypedStorage | None = None) -> None:
        """Tapes that never play at once may share an `arena`, which grows to what the largest needs."""
        self._call: Any = function, arguments
        self._arena = torch.UntypedStorage() if arena is None else arena
        self._flaw: Exception | None = None

    def replay(self, tensors: list[Tensor]) -> Any:
        if self._flaw:
            raise self._flaw
        if self._call:
            return self._record([x.clone(memory_format=torch.contiguous_format) for x in tensors])
        with torch.jit.optimized_execution(False), torch._C._AutoDispatchBelowADInplaceOrView():
            return self._build(self._script(*(x.contiguous() for x in tensors)))

    def _record(self, inputs: list[Tensor]) -> Any:
        function, arguments = self._call[0], with_tensors(self._call[1], inputs)
        with Listener(inputs) as listener:
            result = function(*arguments)
        self._call = None
        try:
            self._write(function.__name__, listener, inputs, result)
        except Exception as error:  # The call has taken effect and must not be made again, so the next one fails.
            self._flaw = error
        return result

    def _write(self, name: str, listener: Listener, inputs: list[Tensor], result: Any) -> None:
        if reader := next(filter(reads_values, listener.kernels), None):
            raise ValueError(f"{reader.op} makes what runs next depend on a tensor's values")
        outputs, self._build = take_apart(result)
        results = listener.slots(outputs)
        for slot in results:
            slot.block.fixed = slot.block.storage is not None  # A result must outlive the next replay.
        if (size := lay_out(listener.kernels)) > self._arena.nbytes():
            self._arena.resize_(size)
        script = _Script(listener.slots(inputs), self._arena)
        for kernel in listener.kernels:
            script.add(kernel)
        self._script = script.finish(name, results)


@cache
def _types(op: OpOverload) -> tuple[str, str, list[Any], list[Any]]:
    kinds = [
        x.type.getElementType() if isinstance(x.type, torch.OptionalType) else x.type for x in op._schema.arguments
    ]
    return op._schema.name, str(op._schema), kinds, [x.type for x in op._schema.returns]


class _Script:
    """Kernels as the interpreter's graph, in which a fixed tensor is a constant."""

    def __init__(self, inputs: list[Slot], arena: torch.UntypedStorage) -> None:
        self._graph: Any = torch._C.Graph()
        self._arena, self._values = arena, {slot: self._graph.addInput() for slot in inputs}
        self._constants: dict[str, Any] = {}

    def add(self, kernel: Kernel) -> None:
        op, arguments, results, born = kernel
        slots = [x for result in results for x in (result if isinstance(result, list) else [result]) if x]
        changes = op._schema.is_mutable and torch.Tag.inplace_view not in op.tags
        if born and born[0].fixed and (writer := writing(op)):
            self._call(writer, [*results, arguments[0], False] if op in COPIES else [*arguments, *results])
        elif changes or any(not slot.block.fixed and slot not in self._values for slot in slots):
            for result, value in zip(results, self._call(op, arguments), strict=True):
                if isinstance(result, list):
                    parts = self._node("prim::ListUnpack", [value], [_TENSOR] * len(result))
                    self._values.update(zip(result, parts, strict=True))
                elif result:
                    self._values.setdefault(result, value)

    def finish(self, name: str, results: list[Slot]) -> Callable[..., list[Tensor]]:
        self._graph.registerOutput(self._value(results, torch.ListType.ofTensors()))
        return torch._C._create_function_from_graph(name, self._graph)

    def _call(self, op: OpOverload, arguments: list[Any]) -> list[Any]:
        name, schema, kinds, returns = _types(op)
        results = self._node(name, list(map(self._value, arguments, kinds)), returns)
        assert not results or results[0].node().schema() == schema, f"a tape would run another overload for {schema}"
        return results

    def _node(self, name: str, inputs: list[Any], kinds: list[Any]) -> list[Any]:
        node = self._graph.insertNode(self._graph.create(name, inputs, len(kinds)))
        return [node.outputsAt(k).setType(kind) for k, kind in enumerate(kinds)]

    def _value(self, item: Any, kind: Any) -> Any:
        if isinstance(item, Slot):
            if item not in self._values:
                self._values[item] = self._graph.insertConstant(self._tensor(item)).setType(_TENSOR)
            return self._values[item]
        if isinstance(item, list) and not (item and type(item[0]) is int):
            return self._node("prim::ListConstruct", [self._value(x, kind.getElementType()) for x in item], [kind])[0]
        if isinstance(item, torch.memory_format):
            item = _FORMATS.index(item)
        elif isinstance(item, int) and isinstance(kind, torch.FloatType):
            item = float(item)
        if (key := repr(item)) not in self._constants:
            self._constants[key] = self._graph.insertConstant(item)
        return self._constants[key]

    def _tensor(self, slot: Slot) -> Tensor:
        block, dtype, offset, shape, strides = slot
        assert block.fixed
        storage = self._arena if block.storage is None else block.storage
        return torch.empty(0, dtype=dtype).set_(storage, offset + block.start // dtype.itemsize, shape, strides)
