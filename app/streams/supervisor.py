"""Keeps one stream's worker alive, and knows what it last said."""

import asyncio
import logging
import time
from collections.abc import Callable
from dataclasses import replace
from typing import NoReturn

from ..errors import Conflict, UserError
from ..worker.link import Link, WorkerLost
from ..worker.messages import Cause, Controls, Frame, Plan, Report, Start, State, Want
from .channel import Channel
from .checkpointer import Checkpointer
from .feed import Feed, Names

log = logging.getLogger(__name__)

_RESTART_DELAYS = (0.2, 1.0, 2.0, 5.0, 15.0, 30.0)
_HEALTHY_SECONDS = 30.0  # A worker that lived this long was not in a crash loop.


class Supervisor:
    def __init__(self, plan: Plan, link: Link, checkpointer: Checkpointer, controls: Controls, patience: float) -> None:
        self.plan = plan
        self.controls = controls
        self.feed = Feed(self._want)
        self.report = Report()
        self.notice: str | None = None
        self.restarts = 0
        self.seq = 0
        self.dropped_earlier = 0
        self.channel: Channel | None = None
        self.ready = False  # Whether the worker has its agent.
        self._link = link
        self._checkpointer = checkpointer
        self._patience = patience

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
                failures = failures + 1 if time.monotonic() - began < _HEALTHY_SECONDS else 1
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
            return lost
        self._show(State.STARTING, self.notice)
        self.channel = channel = Channel(self.plan.name, self._link, self._patience)
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(channel.listen(self._on_report, self._on_frame))
                tasks.create_task(self._look_after(channel))
        except ExceptionGroup as errors:
            return self._blame(errors)
        finally:
            self.channel, self.ready = None, False
            await self._link.end()
        raise AssertionError("both tasks run for ever")

    async def _look_after(self, channel: Channel) -> None:
        controls = self.controls
        await channel.ask(Start(self.plan, controls, self.seq))
        if notice := await self._checkpointer.resume(channel):
            log.warning("%s: %s", self.plan.name, notice)
            self.notice = notice
        elif steps := self.report.agent_status.steps:
            log.info("%s: resumed after %s steps", self.plan.name, f"{steps:,}")
        self.ready = True
        channel.tell(Want(self.feed.wanted))
        if controls != self.controls:
            channel.tell(self.controls)
        await self._checkpointer.keep_saving(channel, lambda: self.report.agent_status.steps)

    def _blame(self, errors: ExceptionGroup[Exception]) -> WorkerLost:
        error = min(errors.exceptions, key=lambda each: not isinstance(each, WorkerLost))
        if isinstance(error, WorkerLost):
            return error
        if not isinstance(error, UserError):
            log.error("%s: an unexpected error", self.plan.name, exc_info=error)
            return WorkerLost(f"the server failed with {type(error).__name__}")
        return WorkerLost(str(error))

    def _mourn(self, lost: WorkerLost) -> None:
        self._checkpointer.divergences += lost.cause is Cause.DIVERGED
        self.notice = f"restarted from the last checkpoint, because {lost}"
        self.dropped_earlier += self.report.dropped
        self.report = replace(
            self.report, state=State.FAILED, reason=str(lost), dropped=0, source_rate=0.0, learner_rate=0.0
        )

    def _show(self, state: State, reason: str | None) -> None:
        self._on_report(replace(self.report, state=state, reason=reason))

    def _on_report(self, report: Report) -> None:
        before = self.report
        if not report.agent_status.tuning:  # This worker has no agent yet.
            report = replace(report, agent_status=before.agent_status)
        self.report, self.seq = report, max(self.seq, report.seq)
        if (report.state, report.reason) != (before.state, before.reason):
            _log_state(self.plan, report, self.notice)

    def _on_frame(self, frame: Frame) -> None:
        self.seq = max(self.seq, frame.seq)
        self.feed.publish(frame)

    def _want(self, names: Names | None) -> None:
        if self.channel and self.ready:
            self.channel.tell(Want(names))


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
