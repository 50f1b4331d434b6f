"""The agent of one stream, and what may be asked of it between steps. For one thread only."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from typing import Any

from ownflow.agent import Agent, Checkpoint

from ..errors import Conflict, NotFound, UserError
from ..pipeline import Pipeline
from ..sources import Frame
from .history import History
from .link import WorkerLost
from .loading import load_agent
from .messages import AgentStatus, Cause, Command, Forget, Load, Retune, Snapshot, Taught, Teach, Undo
from .result import Result

_MOST_SKIPS = 5  # The agent skips a step whose gradient is not finite. This many in a row will not pass.


class AgentHost:
    def __init__(self, device: str, seq: int, history: History[Any]) -> None:
        self.seq = seq
        self.agent_status = AgentStatus()
        self.primed = False  # Whether the present agent has seen a frame.
        self._device = device
        self._history = history
        self._pipeline: Pipeline | None = None
        self._skips = 0

    @property
    def loaded(self) -> bool:
        return self._pipeline is not None

    def step(self, frame: Frame, learn: bool) -> Result:
        assert self._pipeline
        step = self._pipeline.step(frame, learn)
        before, gauges = self.agent_status, self._agent.gauges()
        self.agent_status = replace(before, steps=self._agent.steps, losses=gauges["losses"], health=gauges["health"])
        if gauges["health"]["skipped_steps"] > before.health["skipped_steps"]:
            self._skips += 1
        elif self.agent_status.steps > before.steps:
            self._skips = 0
        if self._skips >= _MOST_SKIPS:
            reason = f"the loss was not finite for {_MOST_SKIPS} steps; a lower learning_rate may help"
            raise WorkerLost(reason, Cause.DIVERGED)
        self.seq += 1
        self.primed = True
        self._history.add(self.seq, step.fields.moment, frame.captured_at)
        return Result(self.seq, frame.captured_at, step.dt, step.fields, gauges)

    def obey(self, command: Command[Any]) -> Checkpoint | Taught | None:
        with _refusing():
            match command:
                case Snapshot():
                    return self._snapshot(command)
                case Load():
                    self._load(command)
                case Retune():
                    self._retune(command)
                case Teach():
                    moment = self._history.find(self.seq if command.seq is None else command.seq)
                    self._agent.teach(command.label, command.x, command.y, by=command.by, moment=moment)
                case Undo() if not self._agent.clicks:
                    raise Conflict("there is no click to take back")
                case Undo():
                    self._agent.undo()
                case Forget(label) if label not in self._agent.labels:
                    raise NotFound(f"there is no label {label[:64]!r}")
                case Forget(label):
                    self._agent.forget(label)
        self.agent_status = self._describe()
        return None if isinstance(command, Load | Retune) else self.agent_status.taught

    @property
    def _agent(self) -> Agent:
        assert self._pipeline
        return self._pipeline.agent

    def _load(self, load: Load) -> None:
        agent = load_agent(load, self._device)
        if self._pipeline and not agent.ignored:  # They belong to the camera, not to what was learned.
            agent.ignored = self._agent.ignored
        self._pipeline, self.primed, self._skips = Pipeline(agent), False, 0

    def _retune(self, retune: Retune) -> None:
        tuning = replace(self._agent.tuning, **retune.tuning)
        if retune.ignore is not None:
            self._agent.ignored = [(x0, y0, x1, y1) for x0, y0, x1, y1 in retune.ignore]
        self._agent.tuning = tuning

    def _snapshot(self, snapshot: Snapshot) -> Checkpoint:
        whole = self._agent.checkpoint()
        if snapshot.weights_only:
            return whole.weights_only()
        records = {**whole.records, **{key: {} for key in snapshot.known & whole.records.keys()}}
        return replace(whole, records=records, optimiser=whole.optimiser if snapshot.optimiser else {})

    def _describe(self) -> AgentStatus:
        agent = self._agent
        taught = Taught(list(agent.labels), [dict(click) for click in agent.clicks])
        tuning, gauges = asdict(agent.tuning), agent.gauges()
        return AgentStatus(agent.steps, gauges["losses"], gauges["health"], tuning, list(agent.ignored), taught)


@contextmanager
def _refusing() -> Iterator[None]:
    """The agent refuses a bad argument with a `ValueError`, and changes nothing."""
    try:
        yield
    except ValueError as error:
        raise UserError(str(error)) from None
