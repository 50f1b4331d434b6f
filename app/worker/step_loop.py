"""A source joined to a learner, under the user's controls."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ..errors import Conflict
from ..pipeline import sizing_for
from ..sources.live import LiveReader, SourceState
from .history import History
from .link import WorkerLost
from .messages import Cause, Command, Controls, Report, Start, State, StepOnce
from .result import Result
from .throughput import Throughput

if TYPE_CHECKING:
    from .agent_host import AgentHost

_POLL_SECONDS = 0.05
_STEP_WAIT_SECONDS = 5.0
_TROUBLE = {SourceState.RECONNECTING: State.RECONNECTING, SourceState.FAILED: State.FAILED}


class StepLoop:
    """`obey` and `advance` are for the learner's thread. Any thread may use the rest."""

    def __init__(self, start: Start, history: History[Any], announce: Callable[[], None]) -> None:
        self.result: Result | None = None
        self._start = start
        self._history = history
        self._announce = announce
        self._controls = start.controls
        self._host: AgentHost | None = None
        self._device: str | None = None
        self._threads: int | None = None
        self._throughput = Throughput()
        self._busy_since: float | None = None
        self._dropped_unready = 0
        # The camera connects while PyTorch loads, on the guess that "auto" will mean the CPU.
        self._sizing = sizing_for(start.plan.device.replace("auto", "cpu"), start.plan.size)
        self._reader = LiveReader(start.plan.source, self._sizing).start()

    @property
    def idle(self) -> bool:
        """Even a paused stream takes one frame, to have something to show."""
        host = self._host
        return not (host and host.loaded) or (self._controls.paused and host.primed)

    def advance(self) -> None:
        self._step(_POLL_SECONDS, learn=self._controls.learning and not self._controls.paused)

    def obey(self, command: Command[Any]) -> Any:
        match command:
            case Start():
                self._set_up()
            case Controls():
                self._apply(command)
            case StepOnce() if not self._controls.paused:
                raise Conflict("the stream must be paused before it can be stepped")
            case StepOnce():
                if not self._step(_STEP_WAIT_SECONDS, learn=self._controls.learning):
                    raise Conflict(f"the source gave no frame within {_STEP_WAIT_SECONDS:g} s")
            case _:
                assert self._host
                with self._busy():
                    return self._host.obey(command)
        return None

    def push(self, jpeg: bytes) -> None:
        self._reader.push(jpeg)

    def report(self) -> Report:
        source, result, since = self._reader.status(), self.result, self._busy_since
        state = _TROUBLE.get(source.state, State.RUNNING if result else State.STARTING)
        if self._controls.paused and self._host and self._host.loaded and state is not State.STARTING:
            state = State.PAUSED
        rate, step_seconds, latency = self._throughput.read()
        report = Report(
            state=state,
            reason=source.reason,
            seq=result.seq if result else self._start.seq,
            device=self._device,
            threads=self._threads,
            size=result.size if result else None,
            source_size=source.size,
            source_rate=source.rate,
            learner_rate=rate if state is State.RUNNING else 0.0,
            step_seconds=step_seconds,
            latency_seconds=latency,
            dropped=source.dropped - self._dropped_unready if result else 0,
            busy_for=time.monotonic() - since if since else 0.0,
        )
        return replace(report, agent_status=self._host.agent_status) if self._host else report

    def _set_up(self) -> None:
        from ownflow.agent import pick_device

        from .agent_host import AgentHost

        plan = self._start.plan
        try:
            self._device = str(pick_device(plan.device))
        except ValueError as error:
            raise WorkerLost(str(error), Cause.SETUP) from None
        sizing = sizing_for(self._device, plan.size)
        if plan.size is None and sizing != self._sizing:
            self._reader.stop()
            self._reader = LiveReader(plan.source, sizing).start()
        self._host = AgentHost(self._device, self._start.seq, self._history)
        self._apply(self._controls)

    def _apply(self, controls: Controls) -> None:
        from .cores import take_share

        self._threads = take_share(controls)
        self._reader.pause(controls.paused)
        self._controls = controls

    def _step(self, wait: float, *, learn: bool) -> bool:
        assert self._host
        if (frame := self._reader.take(wait)) is None:
            return False
        with self._busy() as began:
            result = self._host.step(frame, learn)
        self._throughput.add(time.monotonic() - began, time.time() - frame.captured_at)
        if self.result is None:
            self._dropped_unready = self._reader.status().dropped
        self.result = result
        self._announce()
        return True

    @contextmanager
    def _busy(self) -> Iterator[float]:
        self._busy_since = began = time.monotonic()
        try:
            yield began
        finally:
            self._busy_since = None
