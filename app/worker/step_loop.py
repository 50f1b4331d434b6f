"""A source joined to a learner, under the user's controls."""

import gc
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from ..errors import Conflict
from ..events.monitor import Monitor
from ..pipeline import sizing_for
from ..sources import Frame, Size, SourceSpec
from ..sources.live import LiveReader, SourceState
from .click_client import ClickClient
from .history import History
from .link import WorkerLost
from .messages import (
    AgentStatus,
    Cause,
    Command,
    Controls,
    Halt,
    Load,
    Reconnect,
    Report,
    Snapshot,
    Start,
    State,
    StepOnce,
)
from .stillness import Due, Stillness
from .throughput import Throughput

if TYPE_CHECKING:
    from .agent_host import AgentHost

_POLL_SECONDS = 0.05
_STEP_WAIT_SECONDS = 5.0
_TROUBLE = {SourceState.RECONNECTING: State.RECONNECTING, SourceState.FAILED: State.FAILED}


class StepLoop:
    """`obey` and `advance` are for the learner's thread. Any thread may use the rest."""

    def __init__(
        self, start: Start, history: History, monitor: Monitor, clicks: ClickClient, announce: Callable[[], None]
    ) -> None:
        self.controls = start.controls
        self._start = start
        self._history = history
        self._monitor = monitor
        self._clicks = clicks
        self._announce = announce
        self._host: AgentHost | None = None
        self._device: str | None = None
        self._threads: int | None = None
        self._size: Size | None = None
        self._throughput = Throughput()
        self._stillness = Stillness()
        self._busy_since: float | None = None
        self._halted = False
        self._dropped_offset = 0  # What earlier readers dropped, less what was dropped before the first step.
        # The camera connects while PyTorch loads, on the guess that "auto" will mean the CPU.
        self._sizing = sizing_for(start.plan.device.replace("auto", "cpu"), start.plan.size)
        self.reader = self._open(start.plan.source)

    @property
    def host(self) -> AgentHost:
        assert self._host
        return self._host

    @property
    def idle(self) -> bool:
        """Even a paused stream takes one frame, to have something to show."""
        host = self._host
        if self._halted or not (host and host.loaded):
            return True
        return self.controls.paused and host.primed and self._history.current is not None

    def advance(self) -> None:
        """Steps the next frame, if one is due. Otherwise the current one shows what teaching has changed."""
        controls, frame = self.controls, None if self.idle else self.reader.take(_POLL_SECONDS)
        if frame and self._start.plan.rest and not controls.paused:
            frames = self._stillness.sift(frame, self.host.agent.ignored)
        else:
            frames = [Due(frame)] if frame else []
        for due in frames:
            self._step(due.frame, learn=controls.learning and not controls.paused, skipped=due.skipped)
        if not frames:
            self._refresh()

    def obey(self, command: Command[Any]) -> Any:
        if self._halted and not isinstance(command, Snapshot):
            raise Conflict("the stream is stopping")
        if not isinstance(command, Snapshot) and command != self.controls:
            self._stillness.wake()
        if isinstance(command, Load):
            from .loading import fetch_trunk

            fetch_trunk(command, self._start.plan.models)  # Not while `_busy`: a slow network is no stuck learner.
        match command:
            case Start():
                self._set_up()
            case Controls():
                self._apply(command)
            case Reconnect(source):
                self._reopen(source)
                self.host.cut()
            case Halt():
                self._halted = True
            case StepOnce() if not self.controls.paused:
                raise Conflict("the stream must be paused before it can be stepped")
            case StepOnce():
                if (frame := self.reader.take(_STEP_WAIT_SECONDS)) is None:
                    why = self.reader.status().reason or f"none came within {_STEP_WAIT_SECONDS:g} s"
                    raise Conflict(f"there is no next frame: {why}")
                self._history.show_interest()
                self._step(frame, learn=self.controls.learning)
            case _:
                with self._busy():
                    answer = self.host.obey(command)
                self._refresh()
                return answer
        return None

    def report(self) -> Report:
        source, host, since = self.reader.status(), self._host, self._busy_since
        state = _TROUBLE.get(source.state, State.RUNNING if self._history.current else State.STARTING)
        if self.controls.paused and host and host.loaded and state is not State.STARTING:
            state = State.PAUSED
        rate, step_seconds, latency = self._throughput.read()
        return Report(
            state=state,
            reason=source.reason,
            resting=state is State.RUNNING and self._stillness.resting,
            source_state=State(source.state),
            fingerprint=source.fingerprint,
            retry_in=source.retry_in,
            seq=host.seq if host else self._start.seq,
            held=self._history.held(),
            device=self._device,
            threads=self._threads,
            size=self._size,
            source_size=source.size,
            source_rate=source.rate,
            learner_rate=rate if state is State.RUNNING else 0.0,
            step_seconds=step_seconds,
            latency_seconds=latency,
            dropped=source.dropped + self._dropped_offset if self._size else 0,
            busy_for=time.monotonic() - since if since else 0.0,
            agent_status=host.status if host else AgentStatus(),
        )

    def _set_up(self) -> None:
        gc.disable()
        from ownflow.agent import load_plugins, pick_device

        from .agent_host import AgentHost

        gc.freeze()  # Or each full collection would go through PyTorch's modules, which takes several steps' time.
        gc.enable()
        plan = self._start.plan
        try:
            load_plugins(plan.plugins)
            self._device = str(pick_device(plan.device))
        except ValueError as error:
            raise WorkerLost(str(error), Cause.SETUP) from None
        sizing = sizing_for(self._device, plan.size)
        if plan.size is None and sizing != self._sizing:
            self._sizing = sizing
            self._reopen(plan.source)
        self._host = AgentHost(self._start, self._history, self._clicks)
        self._apply(self.controls)

    def _open(self, source: SourceSpec) -> LiveReader:
        return LiveReader(source, self._sizing, fps=self._start.plan.fps).start()

    def _reopen(self, source: SourceSpec) -> None:
        self.reader.stop()
        dropped, self.reader = self.reader.status().dropped, self._open(source)
        self._dropped_offset += dropped
        self.reader.pause(self.controls.paused)

    def _apply(self, controls: Controls) -> None:
        from .cores import take_share

        self._threads = take_share(controls)
        self.reader.pause(controls.paused)
        self.host.apply(controls)
        self.controls = controls

    def _step(self, frame: Frame, *, learn: bool, skipped: int = 0) -> None:
        if self._size is None:
            self._dropped_offset = -self.reader.status().dropped
        self._size = frame.rgb.shape[1], frame.rgb.shape[0]
        with self._busy() as began:
            fields = self.host.step(frame, learn, skipped)
        self._throughput.add(time.monotonic() - began, time.time() - frame.captured_at)
        self._announce()
        self._monitor.observe(frame, fields, self.host.agent)

    def _refresh(self) -> None:
        if self._host and not self._halted:
            with self._busy():
                if self._host.refresh():
                    self._announce()

    @contextmanager
    def _busy(self) -> Iterator[float]:
        self._busy_since = began = time.monotonic()
        try:
            yield began
        finally:
            self._busy_since = None
