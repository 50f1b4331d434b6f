"""The one interface through which a step is run, and the plain way, which the faster ones are tested against.

A step has three parts: inference, learning and publishing. The first two are made of stages, which are pure functions
of tensors. `lanes.py` has the CPU's faster way and `graphs.py` CUDA's.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from threading import Lock
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from .recordings import Recordings
from .watch import Watch

Tasks = Iterable[Callable[[], object]]


def once[T](task: Callable[[], T]) -> Callable[[], T]:
    """The task runs on the first thread that asks for its result. Any other waits for that."""
    lock, cached = Lock(), cache(task)

    def result() -> T:
        with lock:
            return cached()

    return result


class Engine:
    """Plain calls, one after the other, on any device."""

    def __init__(self, device: torch.device) -> None:
        self.device = device

    @property
    def notices(self) -> list[str]:
        """Why a faster way is not in use."""
        return []

    def watch(self, packages: Sequence[str], networks: Sequence[nn.Module]) -> None:
        """Names the code and the networks that steps run, so that a later change to them takes effect."""

    def run[T](self, task: Callable[[], T]) -> T:
        """Runs a whole step."""
        return task()

    def call[T](self, function: Callable[..., T], *arguments: Any) -> T:
        """Runs a part of the step on the device, as `function(engine, *arguments)`. Tensors may be on the host."""
        return function(Engine(self.device), *self.place(arguments))

    def overlap[T](self, function: Callable[..., T], arguments: tuple[Any, ...], beside: Tasks) -> T:
        """The same for a pure function, with the tasks `beside` as its last arguments, for it to share out."""
        return function(self, *self.place(arguments), *beside)

    def infer[T](self, function: Callable[..., T], *arguments: Any) -> T:
        """Runs a stage that needs no gradient, from within a part."""
        with torch.no_grad():
            return function(*arguments)

    def forward[T](self, function: Callable[..., T], *arguments: Any) -> T:
        """Runs a stage that will be differentiated."""
        return function(*arguments)

    def share(self, tasks: Tasks) -> None:
        """Runs tasks that may overlap, from within `run`. They start in this order."""
        for task in tasks:
            task()

    def join(self) -> None:
        """Puts what follows after the stages and tasks that may still be running on the device."""

    def place[T](self, tree: T) -> T:
        """With its tensors on the device."""
        return tree_map_only(Tensor, lambda x: x.to(self.device), tree)


class RecordingEngine(Engine):
    """An engine that replays what it has recorded, for as long as that is what the plain way would do."""

    def __init__(self, device: torch.device, recordings: Recordings) -> None:
        super().__init__(device)
        self.recordings = recordings
        self._failure: str | None = None
        self.watch((), ())

    @property
    def notices(self) -> list[str]:
        return [f"Steps run the plain way, which is slower: {self._obstacle}."] if self._obstacle else []

    @property
    def _obstacle(self) -> str | None:
        return "a network has hooks, which a recorded step would pass by" if self._watch.hooked else self._failure

    def watch(self, packages: Sequence[str], networks: Sequence[nn.Module]) -> None:
        self._watched = packages, networks
        self._watch = Watch(*self._watched)

    def _forget_if_changed(self) -> None:
        if self._watch.changed():
            self.recordings.clear()
            self._watch, self._failure = Watch(*self._watched), None
