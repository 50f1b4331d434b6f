"""One stream, as the API sees it."""

import asyncio
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, TypeVar

from ownflow.agent.checkpoint import Checkpoint

from ..errors import Conflict, UserError
from ..sources import Kind, check_jpeg
from ..state.folder import Profile
from ..worker.messages import Command, Fetch, Frame, Load, Push, Retune, StepOnce, Taught
from .checkpointer import Checkpointer
from .feed import Names
from .status import Status, advise
from .supervisor import Supervisor

T = TypeVar("T")
log = logging.getLogger(__name__)

_LAST_SAVE_SECONDS = 3.5


class Stream:
    def __init__(
        self, supervisor: Supervisor, checkpointer: Checkpointer, profile: Profile, write: Callable[[Profile], None]
    ) -> None:
        self.plan = supervisor.plan
        self.name = supervisor.plan.name
        self.feed = supervisor.feed
        self.ended = asyncio.Event()
        self._supervisor = supervisor
        self._checkpointer = checkpointer
        self._profile = profile
        self._write_profile = write
        self._controlling = asyncio.Lock()
        self._has_camera = False

    def start(self, on_bad_setup: Callable[[str], None]) -> None:
        self._task = asyncio.create_task(self._supervisor.run(on_bad_setup))

    async def stop(self) -> None:
        """Take a last checkpoint if the worker can give one in time, then end it."""
        self.ended.set()
        try:
            if self._supervisor.ready:
                await asyncio.wait_for(self._checkpointer.save(self._supervisor.worker()), _LAST_SAVE_SECONDS)
        except TimeoutError, UserError:
            log.warning("%s: could not take a last checkpoint; the one before it stands", self.name)
        self._task.cancel()
        await asyncio.wait([self._task])
        await self._checkpointer.settle()
        async with self._controlling:
            pass

    def status(self) -> Status:
        supervisor, checkpointer = self._supervisor, self._checkpointer
        report, controls, agent_status = supervisor.report, supervisor.controls, supervisor.report.agent_status
        own = {
            "name": self.name,
            "source": self.plan.source.display,
            "kind": self.plan.source.kind,
            "notice": checkpointer.failure or supervisor.notice,
            "advice": advise(report, controls.sharers, controls.learning),
            "seq": supervisor.seq,
            "paused": controls.paused,
            "learning": controls.learning,
            "dropped": supervisor.dropped_earlier + report.dropped,
            "latency_ms": 1000 * report.latency_seconds,
            "step_ms": 1000 * report.step_seconds,
            "labels": agent_status.taught.labels,
            "restarts": supervisor.restarts,
            "saves": checkpointer.saves,
            "failed_saves": checkpointer.failed_saves,
            "clients": self.feed.clients,
        }
        return Status.model_validate(vars(report) | vars(agent_status) | own)

    def taught(self) -> Taught:
        """Refused until the saved labels are known, since an empty list would say that they are lost."""
        agent_status = self._supervisor.report.agent_status
        if not agent_status.tuning:
            self._supervisor.worker()
        return agent_status.taught

    async def ask(self, command: Command[T]) -> T:
        return await self._supervisor.worker().ask(command)

    async def fetch(self, names: Names) -> Frame:
        frame = await self.ask(Fetch(names))
        self._supervisor.seq = max(self._supervisor.seq, frame.seq)
        return frame

    async def change(self, command: Command[T], undo: Command[T] | None = None) -> T:
        return await self._checkpointer.change(self._supervisor.worker(), command, undo)

    async def retune(self, tuning: Mapping[str, Any], ignore: Sequence[Sequence[float]] | None) -> None:
        await self.change(Retune(tuning, ignore))

    async def replace(self, checkpoint: Checkpoint | None, pretrained: bool = True) -> None:
        await self._checkpointer.replace(self._supervisor.worker(), Load(checkpoint, pretrained, foreign=True))

    async def step(self) -> None:
        await self.ask(StepOnce())

    async def control(self, paused: bool | None, learning: bool | None) -> None:
        changes = {key: on for key, on in (("paused", paused), ("learning", learning)) if on is not None}
        async with self._controlling:
            if self.ended.is_set():
                raise Conflict(f"the stream {self.name} has ended")
            profile = self._profile.model_copy(update=changes)
            await asyncio.to_thread(self._write_profile, profile)
            self._profile = profile
            controls = replace(self._supervisor.controls, paused=profile.paused, learning=profile.learning)
            self._supervisor.controls = controls
        with suppress(Conflict):  # A worker that is yet to start will begin with these controls.
            await self.ask(controls)

    def share(self, sharers: int) -> None:
        self._supervisor.controls = replace(self._supervisor.controls, sharers=sharers)
        with suppress(Conflict):
            self._supervisor.worker().tell(self._supervisor.controls)

    @contextmanager
    def camera(self) -> Iterator[None]:
        """The right to `push`. Two cameras at once would look like a cut at every frame."""
        if self.plan.source.kind is not Kind.BROWSER:
            raise UserError(f"only a 'browser' stream takes pictures, and this one is a {self.plan.source.kind}")
        if self._has_camera:
            raise Conflict("another browser is already sending its camera to this stream")
        self._has_camera = True
        try:
            yield
        finally:
            self._has_camera = False

    async def push(self, jpeg: bytes) -> None:
        check_jpeg(jpeg)
        await self.ask(Push(jpeg))
