"""Keeps one stream's worker alive, and knows what it last said."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import NoReturn

from ..config import Settings
from ..errors import Conflict, UserError
from ..events.messages import News
from ..events.stream import StreamEvents
from ..sources import SourceSpec
from ..state.profile import Camera
from ..worker.link import Link, WorkerLost
from ..worker.messages import (
    Answer,
    Cause,
    Command,
    Controls,
    Frame,
    Pin,
    Plan,
    Question,
    Reconnect,
    Report,
    Start,
    State,
    Want,
    Watch,
)
from .channel import Channel
from .checkpointer import Checkpointer
from .click_service import ClickService
from .feed import Feed
from .profile_file import ProfileFile
from .recovery import Fallback
from .track_ids import TrackIds

log = logging.getLogger(__name__)

_RESTART_DELAYS = (0.2, 1.0, 2.0, 5.0, 15.0, 30.0)
_CHORE_SECONDS = 0.5
_HEALTHY_SECONDS = 30.0  # A worker that lived this long was not in a crash loop.


class Supervisor:
    def __init__(
        self,
        plan: Plan,
        link: Link,
        checkpointer: Checkpointer,
        profile: ProfileFile,
        watch: StreamEvents,
        clicks: ClickService,
        settings: Settings,
    ) -> None:
        self.plan = plan
        self.feed = Feed(lambda names: self.tell(Want(names)), lambda spans: self.tell(Pin(spans)))
        self.report = Report()
        self.notice: str | None = None
        self.fallback = Fallback()
        self.ids = TrackIds(profile)
        self.clicks = clicks
        self.restarts = 0
        self.seq = 0
        self.sharers = 1
        self.dropped_earlier = 0
        self.channel: Channel | None = None
        self.ready = False  # Whether the worker has its agent.
        self._link = link
        self._checkpointer = checkpointer
        self._profile = profile
        self._watch = watch
        self._settings = settings
        self._scrubbing = asyncio.Lock()

    @property
    def controls(self) -> Controls:
        now = self._profile.now
        return Controls(now.paused, now.learning, self._settings.threads, self.sharers, now.tuning, now.ignore)

    def with_defaults(self, camera: Camera) -> SourceSpec:
        return self._settings.plan(self.plan.name, camera.spec()).source

    def tell(self, command: Command[None]) -> None:
        """For what a worker that is yet to start will be given anyway."""
        if self.channel and self.ready:
            self.channel.tell(command)

    async def scrub(self, channel: Channel) -> None:
        """The profile remembers that this is owed, so that neither a kill nor a full disk can skip it."""
        async with self._scrubbing:
            if not (profile := self._profile.now).scrubbed:
                await channel.ask(self.controls)
                await self._checkpointer.scrub(channel)
                await self._profile.update(lambda now: {"scrubbed": now.scrubbed or now.ignore == profile.ignore})

    def worker(self) -> Channel:
        if not (self.channel and self.ready):
            why = f": {self.report.reason}" if self.report.reason else ""
            raise Conflict(f"the stream's learner is not ready yet (it is {self.report.state}{why})")
        return self.channel

    async def run(self, on_bad_setup: Callable[[str], None]) -> NoReturn:
        failures = 0
        try:
            while True:
                began = time.monotonic()
                lost = await self._live()
                lived = time.monotonic() - began
                failures = failures + 1 if lived < _HEALTHY_SECONDS else 1
                self.plan = self.fallback.after(lost, lived, self.plan, self.report.device)
                delay = _RESTART_DELAYS[min(failures, len(_RESTART_DELAYS)) - 1]
                self._mourn(lost)
                if lost.cause is Cause.SETUP and self.seq == 0:
                    on_bad_setup(f"{self.plan.name}: {lost}")
                    await asyncio.sleep(delay)  # The server may stop now, and say why itself.
                log.error("%s: %s. Trying again in %g s", self.plan.name, lost, delay)
                await asyncio.sleep(delay)
                self.restarts += 1
        finally:
            await self._link.close()

    async def _live(self) -> WorkerLost:
        """One life of the worker."""
        try:
            await self._link.open(lambda why: self._show(State.STARTING, why))
        except WorkerLost as lost:
            return WorkerLost(str(lost), Cause.OUTSIDE)
        self._show(State.STARTING, self.notice)
        self.channel = channel = Channel(self.plan.name, self._link, self._settings.patience)
        self._questions: asyncio.Queue[Question] = asyncio.Queue()
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._relay_questions(channel))
                tasks.create_task(channel.listen(self._on_message))
                tasks.create_task(self._look_after(channel))
        except ExceptionGroup as errors:
            return self._blame(errors)
        finally:
            self.channel, self.ready = None, False
            self._watch.detach()
            await self._link.end()
        raise AssertionError("the tasks run for ever")

    async def _look_after(self, channel: Channel) -> None:
        plan = self.plan
        await channel.ask(Start(plan, self.controls, self.seq, await self.ids.begin()))
        self._watch.attach(lambda rules: channel.tell(Watch(rules)))
        if notice := await self._checkpointer.resume(channel):
            log.warning("%s: %s", plan.name, notice)
            self.notice = notice
        elif steps := channel.agent_status.steps:
            log.info("%s: resumed after %s steps", plan.name, f"{steps:,}")
        self.ready = True
        for command in (Want(self.feed.wanted), Pin(self.feed.pinned), self.controls):
            channel.tell(command)
        if plan.source != self.plan.source:
            channel.tell(Reconnect(self.plan.source))
        while True:
            await self._do_chores(channel)

    async def _relay_questions(self, channel: Channel) -> None:
        while True:
            question = await self._questions.get()
            channel.tell(Answer(question.number, await self.clicks.answer(question.data)))

    async def _do_chores(self, channel: Channel) -> None:
        await self.ids.keep_ahead(channel.agent_status.next_id)
        with suppress(UserError):  # The status shows a failure to save, and a lost worker ends this life.
            await self._checkpointer.save_if_due(channel)
            if not self._checkpointer.failure:
                await self.scrub(channel)
        before = channel.agent_status.steps
        await asyncio.sleep(_CHORE_SECONDS)
        self._checkpointer.divergences.learned_for(_CHORE_SECONDS * (channel.agent_status.steps > before))

    def _blame(self, errors: ExceptionGroup[Exception]) -> WorkerLost:
        error = min(errors.exceptions, key=lambda each: not isinstance(each, WorkerLost))
        if isinstance(error, WorkerLost):
            return error
        if not isinstance(error, UserError):
            log.error("%s: an unexpected error", self.plan.name, exc_info=error)
            return WorkerLost(f"the server failed with {type(error).__name__}", Cause.OUTSIDE)
        return WorkerLost(str(error), Cause.OUTSIDE)

    def _mourn(self, lost: WorkerLost) -> None:
        if lost.cause is Cause.DIVERGED:
            self._checkpointer.divergences.add()
        self.notice = f"restarted from the last checkpoint, because {lost}"
        self.dropped_earlier += self.report.dropped
        self.report = replace(
            self.report, state=State.FAILED, reason=str(lost), held=(), dropped=0, source_rate=0.0, learner_rate=0.0
        )
        self._watch.show_state(State.FAILED, str(lost))

    def _show(self, state: State, reason: str | None) -> None:
        self._on_report(replace(self.report, state=state, reason=reason))

    def _on_report(self, report: Report) -> None:
        before = self.report
        if not report.agent_status.tuning:  # This worker has no agent yet.
            report = replace(report, agent_status=before.agent_status)
        if not self.ready and report.state in (State.RUNNING, State.PAUSED):  # It would still refuse a request.
            report = replace(report, state=State.STARTING)
        if not report.held:
            self.feed.clear()
        self.report, self.seq = report, max(self.seq, report.seq)
        if (report.state, report.reason) != (before.state, before.reason):
            _log_state(self.plan, report, self.notice)

    def _on_message(self, message: Report | Frame | News | Question) -> None:
        match message:
            case Report():
                self._on_report(message)
                self._watch.show_state(message.source_state, message.reason)
            case Frame():
                self.seq = max(self.seq, message.seq)
                self.feed.publish(message)
            case News():
                self._watch.receive(message)
            case Question():
                self._questions.put_nowait(message)


def _log_state(plan: Plan, report: Report, notice: str | None) -> None:
    if report.state is State.RUNNING and report.size:
        width, height = report.size
        log.info(
            "%s: running on %s at %d×%d, from %s",
            plan.name,
            report.device,
            width,
            height,
            plan.source.display,
        )
    elif report.state is State.PAUSED:
        log.info("%s: paused", plan.name)
    elif report.reason and report.reason != notice:
        log.warning("%s: %s: %s", plan.name, report.state, report.reason)
