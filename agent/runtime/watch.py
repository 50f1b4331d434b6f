"""Noticing that a recording is out of date: the code or the networks that it ran have been changed."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from operator import attrgetter
from types import FunctionType
from typing import Any

from torch import Tensor, nn
from torch.nn.modules import module as all_modules

_HOOKS = ("forward_hooks", "forward_pre_hooks", "backward_hooks", "backward_pre_hooks")
_PARAMETER = attrgetter("requires_grad", "_backward_hooks")
_CODE = attrgetter("__code__")  # What a notebook's autoreload replaces.


class Watch:
    """A snapshot of every name in some packages and networks. Weights' values may change; they are read in place."""

    def __init__(self, packages: Iterable[str], networks: Iterable[nn.Module]) -> None:
        modules = [module for network in networks for module in network.modules()]
        self._tensors = [x for m in modules for x in (*m.parameters(recurse=False), *m.buffers(recurse=False))]
        self._hooks = [getattr(module, f"_{name}") for module in modules for name in _HOOKS]
        self._hooks += [getattr(all_modules, f"_global_{name}") for name in _HOOKS]
        code = list(_namespaces(tuple(f"{package}." for package in packages)))
        self._functions = list({x for names in code for x in names.values() if isinstance(x, FunctionType)})
        members = [names for m in modules for names in (vars(m), m._parameters, m._buffers, m._modules)]
        self._live: list[Mapping[str, Any]] = [*code, *members, *self._hooks]
        self._copies, self._details = [dict(names) for names in self._live], self._read_details()
        self.hooked = any(self._hooks) or any(x._backward_hooks for x in self._tensors)

    def _read_details(self) -> list[Any]:
        details = [(wants, bool(hooks)) for wants, hooks in map(_PARAMETER, self._tensors)]
        return [details, list(map(Tensor.data_ptr, self._tensors)), list(map(_CODE, self._functions))]

    def changed(self) -> bool:
        if self._read_details() != self._details:
            return True
        try:
            if self._live == self._copies:  # Fast, since what is identical is not compared.
                return False
        except (RuntimeError, ValueError):  # An array in the place of another.
            return True
        before, self._copies = self._copies, [dict(names) for names in self._live]
        return list(map(_own, before)) != list(map(_own, self._copies))


def _own(names: Mapping[str, Any]) -> dict[str, int]:
    """Without what Python itself caches there."""
    cached = ("__slotnames__", "__warningregistry__", "__annotations__", "__annotations_cache__")
    return {name: id(value) for name, value in names.items() if name not in cached}


def _namespaces(prefixes: tuple[str, ...]) -> Iterator[Mapping[str, Any]]:
    """Of the modules, their classes and their constant tables."""
    for name, module in sys.modules.copy().items():
        if name.startswith(prefixes):
            yield vars(module)
            for key, value in vars(module).items():
                if isinstance(value, type) and value.__module__ == name:
                    yield vars(value)
                elif isinstance(value, dict) and key.isupper():
                    yield value
