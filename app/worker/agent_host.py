"""The agent of one stream, and what may be asked of it between steps. For one thread only."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from typing import Any

import cv2
import numpy as np

from ownflow.agent import Agent, Checkpoint, Fields, Tuning

from ..errors import Conflict, NotFound, UserError
from ..pipeline import Pipeline
from ..sources import Frame
from .click_client import ClickClient
from .history import History
from .link import WorkerLost
from .loading import load_agent
from .messages import (
    AgentStatus,
    Cause,
    Click,
    Command,
    Controls,
    Forget,
    Load,
    Outline,
    Redo,
    Snapshot,
    Start,
    Taught,
    Teach,
    Undo,
)
from .result import Result

_MOST_SKIPS = 5  # The agent skips a step whose gradient is not finite. This many in a row will not pass.


class AgentHost:
    def __init__(self, start: Start, history: History, clicks: ClickClient | None = None) -> None:
        plan = start.plan
        self.seq = start.seq
        self.status = AgentStatus(next_id=start.first_id)
        self.primed = False  # Whether the present agent has seen a frame.
        self.options: dict[str, Any] = {"device": plan.device, "plain": plan.plain, "models": plan.models}
        self._controls = start.controls
        self._history = history
        self._clicks = clicks
        self._shown = 0  # The revision of what was taught that the current frame's fields show.
        self._pipeline: Pipeline | None = None
        self._skips = 0

    @property
    def loaded(self) -> bool:
        return self._pipeline is not None

    @property
    def agent(self) -> Agent:
        assert self._pipeline
        return self._pipeline.agent

    def step(self, frame: Frame, learn: bool, skipped: int = 0) -> Fields:
        assert self._pipeline
        step = self._pipeline.step(frame, learn, skipped)
        before, self.status = self.status, describe(self.agent, self.status)
        if self.status.health["skipped_steps"] > before.health["skipped_steps"]:
            self._skips += 1
        elif self.status.steps > before.steps:
            self._skips = 0
        if self._skips >= _MOST_SKIPS:
            reason = f"the loss was not finite for {_MOST_SKIPS} steps; a lower learning rate may help"
            raise WorkerLost(reason, Cause.DIVERGED)
        self.seq += 1
        self.primed, self._shown = True, self.status.revision
        gauges = {"losses": self.status.losses, "health": self.status.health}
        self._history.add(Result(self.seq, frame.captured_at, step.dt, step.fields, gauges), step.fields.moment)
        return step.fields

    def refresh(self) -> bool:
        """Whether the current frame has new fields, since what was taught has changed."""
        if not self.primed or not (self.agent.pending or self.agent.revision != self._shown):
            return False
        fields = self.agent.refresh()
        self.status = describe(self.agent)
        if changed := self._shown != self.status.revision:
            self._shown = self.status.revision
            self._history.revise(fields)
        return changed

    def outline(self, command: Outline) -> bytes:
        """For any thread."""
        click = command.click
        with refusing():
            mask = self.agent.outline(click.x, click.y, quick=command.quick, **self._details(click))
        return cv2.imencode(".png", mask.astype(np.uint8) * 255)[1].tobytes()

    def cut(self) -> None:
        """The next frame is from another connection, with a clock of its own."""
        if self._pipeline:
            self._pipeline = Pipeline(self.agent)

    def apply(self, controls: Controls) -> None:
        """The tuning and the ignored regions belong to the camera, so each agent is given them."""
        self._controls = controls
        if self._pipeline:
            self.agent.ignored, self.agent.tuning = controls.ignore, Tuning.from_stored(controls.tuning)
            self.status = describe(self.agent)

    def obey(self, command: Command[Any]) -> Checkpoint | int | None:
        thing = None
        with refusing():
            match command:
                case Snapshot():
                    return self._snapshot(command)
                case Load():
                    self._load(command)
                case Teach(label, by, click):
                    thing = self.agent.teach(label, click.x, click.y, by, wait=False, **self._details(click))
                case Undo(expect):
                    _check_next("take back", self.agent.undoable, expect)
                    self.agent.undo()
                case Redo(expect):
                    _check_next("do again", self.agent.redoable, expect)
                    self.agent.redo()
                case Forget(label):
                    with refusing(NotFound):
                        self.agent.forget(label)
        self.status = describe(self.agent)
        return thing

    def _details(self, click: Click) -> dict[str, Any]:
        moment = self._history.moment(click.seq)
        return {"moment": moment, "box": click.box, "points": click.points, "extent": click.extent}

    def _load(self, load: Load) -> None:
        agent = load_agent(load, click_model=self._clicks, live=True, **self.options)
        agent.next_id = self.status.next_id
        self._pipeline, self.primed, self._skips = Pipeline(agent), False, 0
        self.apply(self._controls)

    def _snapshot(self, snapshot: Snapshot) -> Checkpoint:
        whole = self.agent.checkpoint()
        if snapshot.weights_only:
            return whole.weights_only()
        records = {**whole.records, **{key: {} for key in snapshot.known & whole.records.keys()}}
        return replace(whole, records=records, optimiser=whole.optimiser if snapshot.optimiser else {})


def describe(agent: Agent, before: AgentStatus | None = None) -> AgentStatus:
    """What has not changed is taken from `before`."""
    gauges, pending = agent.gauges(), bool(agent.pending)
    if before and (before.revision, before.taught.pending) == (agent.revision, pending):
        taught = before.taught
    else:
        taught = Taught(agent.labels, agent.clicks, agent.undoable, agent.redoable, pending)
    return AgentStatus(
        steps=agent.steps,
        losses=gauges["losses"],
        health=gauges["health"],
        tuning=before.tuning if before else asdict(agent.tuning),
        notices=agent.notices,
        revision=agent.revision,
        next_id=agent.next_id,
        lost=agent.lost,
        taught=taught,
    )


def _check_next(doing: str, change: str | None, expected: str | None) -> None:
    if change is None:
        raise Conflict(f"there is nothing to {doing}")
    if expected not in (None, change):
        raise Conflict(f"the next thing to {doing} is now {change}; look at the list again")


@contextmanager
def refusing(refusal: type[UserError] = UserError) -> Iterator[None]:
    """The agent refuses a bad argument with a `ValueError`, and changes nothing."""
    try:
        yield
    except ValueError as error:
        raise refusal(str(error)) from None
