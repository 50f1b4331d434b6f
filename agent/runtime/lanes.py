"""The CPU's faster way: tapes, played on two threads."""

from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import torch

from .engines import Engine, RecordingEngine, Tasks
from .recordings import Recordings
from .tapes import Tape

_TAPE_AT = 5  # Calls. Recording takes about forty steps' time, which a pair of pictures would not repay.


class Lanes(RecordingEngine):
    """Two tasks side by side, each on half of PyTorch's threads.

    A task is hundreds of small operations, which gain far less from being split over cores one by one.
    """

    def __init__(self, device: torch.device) -> None:
        super().__init__(device, Recordings(partial(_tape, defaultdict(torch.UntypedStorage)), _TAPE_AT))
        self._threads = 0
        self._plain = Engine(device)
        self._lanes: list[ThreadPoolExecutor] = []

    def run[T](self, task: Callable[[], T]) -> T:
        self._forget_if_changed()
        if (threads := torch.get_num_threads()) != self._threads:
            self._open_lanes(threads)
        return _finish(self._lanes[0], task, lambda: None)

    def call[T](self, function: Callable[..., T], *arguments: Any) -> T:
        return self._taped(function, (self._plain, *arguments))

    def infer[T](self, function: Callable[..., T], *arguments: Any) -> T:
        with torch.no_grad():
            return self._taped(function, arguments)

    def share(self, tasks: Tasks) -> None:
        drain = partial(super().share, iter(list(tasks)))
        if self._lanes[1:]:
            _finish(self._lanes[1], drain, drain)
        else:
            drain()

    def place[T](self, tree: T) -> T:
        return tree

    def _taped[T](self, function: Callable[..., T], arguments: tuple[Any, ...]) -> T:
        """A failure is the tape's only if the plain call then succeeds."""
        if self._obstacle:
            return function(*arguments)
        try:
            return self.recordings.call(function, arguments)
        except Exception as error:
            reason = str(error).strip().rpartition("\n")[2][:200].rstrip(".")
            failure = f"recording or replaying {function.__name__} failed with {type(error).__name__}: {reason}"
        result, self._failure = function(*arguments), failure
        return result

    def _open_lanes(self, threads: int) -> None:
        shares = [threads - threads // 2, threads // 2] if threads > 1 else [1]
        self._threads, self._lanes = threads, [ThreadPoolExecutor(1, "ownflow-lane") for _ in shares]
        for lane, share in zip(self._lanes, shares, strict=True):
            lane.submit(_prepare_lane, share).result()
        torch.set_num_threads(threads)  # The lanes' calls also changed the default for new threads.


def _tape(arenas: dict[str, torch.UntypedStorage], function: Callable[..., Any], arguments: Any) -> Tape:
    """A function runs on one lane at a time, so all its tapes keep their temporaries in the same memory."""
    return Tape(function, arguments, arenas[function.__name__])


def _prepare_lane(threads: int) -> None:
    torch.get_num_threads()  # A thread's first call resets its count to the default.
    torch.set_num_threads(threads)
    # Freeing one large block raises glibc's trim threshold, so each step reuses the last one's pages.
    torch.empty(30 << 20, dtype=torch.uint8)
    torch.set_flush_denormal(True)  # Fading states would otherwise slow the arithmetic many times over.


def _finish[T](lane: ThreadPoolExecutor, there: Callable[[], T], here: Callable[[], None]) -> T:
    """Waits for the lane even after an error or a Ctrl-C, so that nobody meets a half-made step."""
    future = lane.submit(there)
    try:
        here()
        return future.result()
    finally:
        future.exception()
