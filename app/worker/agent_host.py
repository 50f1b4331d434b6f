"""The agent of one stream, and what may be asked of it between steps. For one thread only."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from typing import Any

from ownflow.agent import Agent, Checkpoint, Fields, Tuning

from ..errors import Conflict, NotFound, UserError
from ..pipeline import Pipeline
from ..sources import Frame
from .history import History
from .link import WorkerLost
from .loading import load_agent
from .messages import AgentStatus, Cause, Command, Controls, Forget, Load, Snapshot, Start, Taught, Teach, Undo
from .result import Result

_MOST_SKIPS = 5  # The agent skips a step whose gradient is not finite. This many in a row will not pass.


class AgentHost:
    def __init__(self, start: Start, history: History) -> None:
        plan = start.plan
        self.seq = start.seq
        self.status = AgentStatus(next_id=start.first_id)
        self.primed = False  # Whether the present agent has seen a frame.
        self.options: dict[str, Any] = {"device": plan.device, "plain": plan.plain}
        self._controls = start.controls
        self._history = history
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
        step = self._pipeline.step(frame, learn)
        before, self.status = self.status, describe(self.agent, self.status)
        if self.status.health["skipped_steps"] > before.health["skipped_steps"]:
            self._skips += 1
        elif self.status.steps > before.steps:
            self._skips = 0
        if self._skips >= _MOST_SKIPS:
            reason = f"the loss was not finite for {_MOST_SKIPS} steps; a lower learning rate may help"
            raise WorkerLost(reason, Cause.DIVERGED)
        self.seq += 1
        self.primed = True
        gauges = {"losses": self.status.losses, "health": self.status.health}
        self._history.add(Result(self.seq, frame.captured_at, step.dt, step.fields, gauges), step.fields.moment)
        return step.fields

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

    def obey(self, command: Command[Any]) -> Checkpoint | Taught | None:
        with refusing():
            match command:
                case Snapshot():
                    return self._snapshot(command)
                case Load():
                    return self._load(command)
                case Teach():
                    moment = self._history.moment(command.seq)
                    self.agent.teach(command.label, command.x, command.y, by=command.by, moment=moment)
                case Undo() if not self.agent.clicks:
                    raise Conflict("there is no click to take back")
                case Undo():
                    self.agent.undo()
                case Forget(label) if label not in self.agent.labels:
                    raise NotFound(f"there is no label {label[:64]!r}")
                case Forget(label):
                    self.agent.forget(label)
        self.status = describe(self.agent)
        return self.status.taught

    def _load(self, load: Load) -> None:
        agent = load_agent(load, **self.options)
        self._pipeline, self.primed, self._skips = Pipeline(agent), False, 0
        self.apply(self._controls)

    def _snapshot(self, snapshot: Snapshot) -> Checkpoint:
        whole = self.agent.checkpoint()
        if snapshot.weights_only:
            return whole.weights_only()
        records = {**whole.records, **{key: {} for key in snapshot.known & whole.records.keys()}}
        return replace(whole, records=records, optimiser=whole.optimiser if snapshot.optimiser else {})


def describe(agent: Agent, before: AgentStatus | None = None) -> AgentStatus:
    """What a step cannot change is taken from `before`."""
    gauges = agent.gauges()
    return AgentStatus(
        steps=agent.steps,
        losses=gauges["losses"],
        health=gauges["health"],
        tuning=before.tuning if before else asdict(agent.tuning),
        notices=list(agent.notices),
        taught=before.taught if before else Taught(list(agent.labels), [dict(click) for click in agent.clicks]),
    )


@contextmanager
def refusing() -> Iterator[None]:
    """The agent refuses a bad argument with a `ValueError`, and changes nothing."""
    try:
        yield
    except ValueError as error:
        raise UserError(str(error)) from None
