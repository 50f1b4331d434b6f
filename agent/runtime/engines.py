"""How a step is run. The maths is the same on every device, and `graphs.py` has CUDA's engine.

A step has three parts: inference, learning and publishing. The first two are made of stages, which are pure.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from threading import Lock
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from .recordings import Recordings
from .tapes import Tape

T = TypeVar("T")
Tasks = Iterable[Callable[[], object]]
_TAPE_AT = 5  # Calls. Recording takes about forty steps' time, which a pair of pictures would not repay.


def once(task: Callable[[], T]) -> Callable[[], T]:
    """The task runs on the first thread that asks for its result. Any other waits for that."""
    lock, cached = Lock(), cache(task)

    def result() -> T:
        with lock:
            return cached()

    return result


class Engine:
    """Plain calls, one after the other."""

    def __init__(self, device: torch.device) -> None:
        self.device = device

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        """Runs a part of the step on the device, as `function(engine, *arguments)`. Tensors may be on the host."""
        return function(self, *self._placed(arguments))

    def overlap(self, function: Callable[..., T], arguments: tuple[Any, ...], beside: Tasks) -> T:
        """The same for a pure function, with the tasks `beside` as its last arguments, for it to share out."""
        return function(self, *self._placed(arguments), *beside)

    def _placed(self, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
        return tree_map_only(Tensor, lambda x: x.to(self.device), arguments)

    def infer(self, function: Callable[..., T], *arguments: Any) -> T:
        """Runs a stage that needs no gradient, from within a part."""
        with torch.no_grad():
            return function(*arguments)

    def forward(self, function: Callable[..., T], *arguments: Any) -> T:
        """Runs a stage that will be differentiated."""
        return function(*arguments)

    def join(self) -> None:
        """Puts what follows after the stages and tasks that may still be running on the device."""

    def run(self, task: Callable[[], T]) -> T:
        """Runs a whole step."""
        return task()

    def share(self, tasks: Tasks) -> None:
        """Runs tasks that may overlap, from within `run`. They start in this order."""
        for task in tasks:
            task()


class MixedPrecision(Engine):
    """On CUDA, inference's networks run in float16. Learning's are too small to repay the conversions."""

    def infer(self, function: Callable[..., T], *arguments: Any) -> T:
        with torch.autocast("cuda", torch.float16, self.device.type == "cuda", cache_enabled=False):
            return super().infer(function, *arguments)


class Lanes(Engine):
    """Two tasks side by side, each on half of PyTorch's threads.

    A task is hundreds of small operations, which gain far less from being split over cores one by one.
    """

    def __init__(self, device: torch.device) -> None:
        super().__init__(device)
        self._threads = 0
        self._tapes = Recordings(_TAPE_AT)
        self._plain = Engine(device)
        self._lanes: list[ThreadPoolExecutor] = []

    def _open_lanes(self, threads: int) -> None:
        shares = [threads - threads // 2, threads // 2] if threads > 1 else [1]
        self._threads, self._lanes = threads, [ThreadPoolExecutor(1, "ownflow-lane") for _ in shares]
        for lane, share in zip(self._lanes, shares, strict=True):
            lane.submit(_prepare_lane, share).result()
        torch.set_num_threads(threads)  # The lanes' calls also changed the default for new threads.

    def _placed(self, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
        return arguments

    def infer(self, function: Callable[..., T], *arguments: Any) -> T:
        with torch.no_grad():
            return self._tapes.call(Tape, function, arguments)

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        return self._tapes.call(Tape, function, (self._plain, *arguments))

    def run(self, task: Callable[[], T]) -> T:
        if (threads := torch.get_num_threads()) != self._threads:
            self._open_lanes(threads)
        return _finish(self._lanes[0], task, lambda: None)

    def share(self, tasks: Tasks) -> None:
        drain = partial(super().share, iter(list(tasks)))
        if self._lanes[1:]:
            _finish(self._lanes[1], drain, drain)
        else:
            drain()


def _prepare_lane(threads: int) -> None:
    torch.get_num_threads()  # A thread's first call resets its count to the default.
    torch.set_num_threads(threads)
    # Freeing one large block raises glibc's trim threshold, so each step reuses the last one's pages.
    torch.empty(30 << 20, dtype=torch.uint8)
    torch.set_flush_denormal(True)  # Fading states would otherwise slow the arithmetic many times over.


def _finish(lane: ThreadPoolExecutor, there: Callable[[], T], here: Callable[[], None]) -> T:
    """Waits for the lane even after an error or a Ctrl-C, so that nobody meets a half-made step."""
    future = lane.submit(there)
    try:
        here()
        return future.result()
    finally:
        future.exception()
