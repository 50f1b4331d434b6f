"""Working on all the tensors of nested tuples and lists at once."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_flatten, tree_map_only, tree_unflatten


def leaves(tree: Any) -> list[Any]:
    """Of nested tuples and lists, in under half the time of PyTorch's `tree_leaves`."""
    return [leaf for branch in tree for leaf in (leaves(branch) if isinstance(branch, tuple | list) else (branch,))]


def tensors_in(tree: Any) -> list[Tensor]:
    return [leaf for leaf in leaves([tree]) if isinstance(leaf, Tensor)]


def with_tensors[T](tree: T, tensors: Iterable[Tensor]) -> T:
    """The same tree with its tensors replaced, in order, by the first of these."""
    values = iter(tensors)
    return tree_map_only(Tensor, lambda _: next(values), tree)


def in_float32[T](tree: T) -> T:
    """With its half-precision tensors widened."""
    return tree_map_only(Tensor, lambda x: x.float() if x.dtype in (torch.float16, torch.bfloat16) else x, tree)


def take_apart[T](tree: T) -> tuple[list[Tensor], Callable[[Iterable[Tensor]], T]]:
    """Its tensors, and a function that builds the same tree of others. Anything else in it is kept as it is."""
    found, structure = tree_flatten(tree)
    others = [Tensor if isinstance(leaf, Tensor) else leaf for leaf in found]

    def build(tensors: Iterable[Tensor]) -> T:
        values = iter(tensors)
        return tree_unflatten([next(values) if leaf is Tensor else leaf for leaf in others], structure)

    return [leaf for leaf in found if isinstance(leaf, Tensor)], build


def copy_each(targets: list[Tensor], sources: list[Tensor]) -> None:
    """In a few kernels on a GPU, however many tensors there are."""
    torch._foreach_copy_(targets, sources)


def add_each(targets: list[Tensor], sources: list[Tensor]) -> None:
    torch._foreach_add_(targets, sources)
