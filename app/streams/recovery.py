"""What a stream tries next when its worker keeps failing."""

from collections.abc import Iterator
from dataclasses import replace

from ownflow.agent.checkpoint import Checkpoint

from ..worker.link import WorkerLost
from ..worker.messages import Cause, Load, Plan

_PROVEN_SECONDS = 1800  # Of learning. That is well past the point at which a resumed checkpoint went wrong before.
_CALM_SECONDS = 600.0
_CRASHES = 2


class Divergences:
    """How often learning has gone wrong since it last went well for long.

    A save proves nothing: weights that go wrong slowly are saved many times before a loss shows it.
    """

    def __init__(self) -> None:
        self.count = 0
        self._healthy_seconds = 0.0

    def add(self) -> None:
        self.count += 1
        self._healthy_seconds = 0

    def learned_for(self, seconds: float) -> None:
        self._healthy_seconds += seconds
        if self._healthy_seconds >= _PROVEN_SECONDS:
            self.count = 0

    def choices(self, checkpoints: list[Checkpoint], pretrained: bool) -> Iterator[tuple[Load, str]]:
        """What to resume from, best first, given the checkpoints from newest to oldest."""
        if self.count < 3:
            for checkpoint in reversed(checkpoints) if self.count == 2 else checkpoints:
                yield Load(checkpoint), "resumed from the last good checkpoint"
                # The two slots share one optimiser's state, which may be of another release than either.
                yield Load(replace(checkpoint, optimiser={})), "resumed without the optimiser's state"
        for checkpoint in checkpoints[:1]:
            yield Load(checkpoint, pretrained, new_weights=True), "kept the labels, with new weights"
            if self.count < 3:
                yield Load(checkpoint.weights_only()), "kept the weights, without the labels"


class Fallback:
    """Steps down from the faster ways to the plain one, and from a GPU to the CPU."""

    def __init__(self) -> None:
        self.notice: str | None = None
        self._crashes = 0

    def after(self, lost: WorkerLost, lived: float, plan: Plan, device: str | None) -> Plan:
        """The plan for the next worker, after one that ran on `device` for `lived` seconds."""
        if lost.cause not in (Cause.CRASH, Cause.FAST_PATH) or device is None:
            return plan
        self._crashes = self._crashes + 1 if lived < _CALM_SECONDS else 1
        if self._crashes < _CRASHES and lost.cause is not Cause.FAST_PATH:
            return plan
        self._crashes = 0
        if not plan.plain:
            self.notice = f"Running the plain way, which is slower, because {lost}."
            return replace(plan, plain=True)
        if device != "cpu":
            self.notice = f"Running on the CPU, because on {device} {lost}."
            return replace(plan, device="cpu", plain=False)
        return plan
