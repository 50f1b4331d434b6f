"""One stream, as the API sees it."""

import asyncio
import logging
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

from ownflow.agent import Tuning

from ..errors import BadValue, Conflict, NotStored, UserError
from ..events.service import Events
from ..sources import check_jpeg
from ..state.profile import Camera, Correction, Profile
from ..worker.messages import (
    Click,
    Command,
    EndSharing,
    Fetch,
    Frame,
    Halt,
    Inspect,
    Load,
    Outline,
    Push,
    Reconnect,
    Retry,
    Taught,
)
from .camera_seat import CameraSeat
from .checkpointer import Checkpointer
from .corrections import corrected, digest, has_login
from .feed import Names
from .profile_file import ProfileFile
from .status import Consequences, Origin, Status, advise
from .supervisor import Supervisor

log = logging.getLogger(__name__)

_LAST_SAVE_SECONDS = 3.5


class Stream:
    def __init__(
        self,
        supervisor: Supervisor,
        checkpointer: Checkpointer,
        profile: ProfileFile,
        origin: Origin,
        configured: str,
        events: Events,
    ) -> None:
        """`configured` is the digest of the source that the command line or the config file names."""
        self.name = supervisor.plan.name
        self.kind = supervisor.plan.source.kind
        self.feed = supervisor.feed
        self.origin = origin
        self.profile = profile
        self.seat = CameraSeat(self.end_sharing)
        self.ended = asyncio.Event()
        self._supervisor = supervisor
        self._checkpointer = checkpointer
        self._configured = configured
        self._events = events
        self._adjusting = asyncio.Lock()

    def start(self, on_bad_setup: Callable[[str], None]) -> None:
        self._task = asyncio.create_task(self._supervisor.run(on_bad_setup))

    async def stop(self) -> None:
        """Take a last checkpoint if the worker can give one in time, then end it."""
        self.ended.set()
        try:
            if self._supervisor.ready:
                await asyncio.wait_for(self._take_last_checkpoint(), _LAST_SAVE_SECONDS)
        except TimeoutError, UserError:
            log.warning("%s: could not take a last checkpoint; the one before it stands", self.name)
        self._task.cancel()
        await asyncio.wait([self._task])
        await self._checkpointer.settle()
        await self.profile.settle()

    def status(self) -> Status:
        supervisor, checkpointer, profile = self._supervisor, self._checkpointer, self.profile.now
        plan, report, agent = supervisor.plan, supervisor.report, supervisor.report.agent_status
        notices = supervisor.fallback.notice, *agent.notices, supervisor.clicks.notice, *self._events.problems
        own = {
            "name": self.name,
            "source": plan.source.display,
            "kind": self.kind,
            "origin": self.origin,
            "has_login": has_login(plan.source),
            "sharing": self.seat.taken,
            "notice": checkpointer.failure or supervisor.notice,
            "notices": [notice for notice in dict.fromkeys(notices) if notice],
            "advice": advise(report, supervisor.sharers, profile.learning),
            "seq": supervisor.seq,
            "paused": profile.paused,
            "learning": profile.learning,
            "plain": plan.plain,
            "tuning": agent.tuning and asdict(Tuning.from_stored(profile.tuning)),
            "ignore": profile.ignore,
            "dropped": supervisor.dropped_earlier + report.dropped,
            "latency_ms": 1000 * report.latency_seconds,
            "step_ms": 1000 * report.step_seconds,
            "labels": agent.taught.labels,
            "previous": checkpointer.previous,
            "restarts": supervisor.restarts,
            "saves": checkpointer.saves,
            "failed_saves": checkpointer.failed_saves,
            "clients": self.feed.clients,
        }
        return Status.model_validate(vars(report) | vars(agent) | own)

    def taught(self) -> Taught:
        """Refused until the saved labels are known, since an empty list would say that they are lost."""
        agent = self._supervisor.report.agent_status
        if not agent.tuning:
            self._supervisor.worker()
        return agent.taught

    async def ask[T](self, command: Command[T]) -> T:
        return await self._supervisor.worker().ask(command)

    async def fetch(self, names: Names, seq: int | None = None) -> Frame:
        frame = await self.ask(Fetch(names, seq))
        self._supervisor.seq = max(self._supervisor.seq, frame.seq)
        return frame

    async def change[T](self, command: Command[T], inverse: Command[Any]) -> T:
        return await self._checkpointer.change(self._supervisor.worker(), command, inverse)

    async def outline(self, click: Click, *, quick: bool) -> bytes:
        return await self.ask(Outline(click, quick or self._supervisor.clicks.fetching))

    async def replace(self, load: Load) -> None:
        await self._checkpointer.replace(self._supervisor.worker(), load)

    async def consequences(self, load: Load) -> Consequences:
        then, now = await self.ask(Inspect(load)), self._supervisor.report.agent_status
        kept = {name.casefold() for name in then.taught.names}
        dropped = [name for name in now.taught.names if name.casefold() not in kept]
        return Consequences(dropped_labels=dropped, dropped_steps=now.steps, labels=then.taught.names, steps=then.steps)

    def new_start(self, pretrained: bool | None) -> Load:
        return Load(None, self._checkpointer.pretrained if pretrained is None else pretrained)

    async def revert(self) -> None:
        await self._checkpointer.revert(self._supervisor.worker())

    async def adjust(self, controls: Mapping[str, Any], tuning: Mapping[str, Any], camera: Mapping[str, str]) -> None:
        """All or nothing: one write of the profile holds the whole change, and the worker is told afterwards."""
        supervisor = self._supervisor
        async with self._adjusting:
            changes, source = dict(controls), supervisor.plan.source
            if tuning:
                changes["tuning"] = _retuned(self.profile.now, tuning)
            if camera:
                entry = corrected(source, **camera)
                source, changes = supervisor.with_defaults(entry), changes | self._storing(entry)
            if any(region not in self.profile.now.ignore for region in changes.get("ignore", ())):
                await self._checkpointer.check_room()
                changes["scrubbed"] = False
            if self.ended.is_set():
                raise Conflict(f"the stream {self.name} has ended")
            await self.profile.update(lambda _: changes)
            if source != supervisor.plan.source:
                supervisor.plan = replace(supervisor.plan, source=source)
                supervisor.tell(Reconnect(source))
            elif camera:
                self.retry()
        with suppress(Conflict, NotStored):  # The next worker begins with this profile, and a scrub is tried again.
            await self.ask(supervisor.controls)
            await supervisor.scrub(supervisor.worker())

    def retry(self) -> None:
        self._supervisor.tell(Retry())

    def share(self, sharers: int) -> None:
        self._supervisor.sharers = sharers
        self._supervisor.tell(self._supervisor.controls)

    async def push(self, jpeg: bytes) -> None:
        check_jpeg(jpeg)
        await self.ask(Push(jpeg))

    def end_sharing(self) -> None:
        self.feed.clear()
        self._supervisor.tell(EndSharing())

    def _storing(self, camera: Camera) -> dict[str, Any]:
        if self.origin is Origin.API:
            return {"added": camera}
        if digest(self._supervisor.with_defaults(camera)) == self._configured:
            return {"correction": None}
        return {"correction": Correction(of=self._configured, camera=camera)}

    async def _take_last_checkpoint(self) -> None:
        worker = self._supervisor.worker()
        await worker.ask(Halt())
        await self._checkpointer.save(worker)
        await self._supervisor.ids.end(worker.agent_status.next_id)


def _retuned(profile: Profile, changes: Mapping[str, Any]) -> dict[str, Any]:
    tuning = Tuning.from_stored(profile.tuning)
    for key, value in changes.items():
        try:
            tuning = tuning.updated({key: value})
        except ValueError as error:
            raise BadValue(str(error), key, str(error).removeprefix(f"{key} ")) from None
    return asdict(tuning)
