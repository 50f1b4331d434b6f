"""A slowly renewed pool of examples on the device, since one costs more to render than to learn from."""

import os
from collections.abc import Callable, Iterator, Sequence

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, IterableDataset

from .clips import Studio

Examples = Callable[[Studio], Iterator[Sequence[Tensor]]]
_CAPACITY = 250  # Batches.


class _Renderer(IterableDataset[Sequence[Tensor]]):
    def __init__(self, examples: Examples) -> None:
        self._examples = examples

    def __iter__(self) -> Iterator[Sequence[Tensor]]:
        cv2.setNumThreads(1)
        return self._examples(Studio(np.random.default_rng(torch.initial_seed())))


def batches(examples: Examples, size: int, fresh: int, device: torch.device) -> Iterator[list[Tensor]]:
    """Batches of `size`, drawn from a pool that gains `fresh` examples each time. The other cores render them."""
    workers, capacity = max((os.cpu_count() or 1) - 1, 1), _CAPACITY * size // fresh
    arrivals = DataLoader(  # OpenCV's threads do not survive a fork.
        _Renderer(examples),
        fresh,
        num_workers=workers,
        multiprocessing_context="spawn",
        pin_memory=device.type == "cuda",
    )
    pool: list[Tensor] = []
    for count, parts in enumerate(arrivals):
        pool = pool or [part.new_empty((capacity * fresh, *part.shape[1:]), device=device) for part in parts]
        for store, part in zip(pool, parts, strict=True):
            store.narrow(0, count % capacity * fresh, fresh).copy_(part, non_blocking=True)
        chosen = torch.randint(min(count + 1, capacity) * fresh, (size,), device=device)
        yield [store[chosen] for store in pool]
