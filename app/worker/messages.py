"""Everything that passes between the server and a worker. A `Command[T]` is answered with a T."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ownflow.agent.checkpoint import Checkpoint

from ..errors import UserError
from ..events.messages import News, Rules
from ..sources import Size, SourceSpec

Span = tuple[int, int]  # The first and the last `seq` of a run of frames.
Gauges = Mapping[str, Mapping[str, float]]


class State(StrEnum):
    STARTING = "starting"
    RUNNING = "running"
    PAUSED = "paused"
    RECONNECTING = "reconnecting"
    FAILED = "failed"


class Cause(Enum):
    CRASH = auto()
    FAST_PATH = auto()  # A faster way to run a step has failed, and the plain one may not.
    OUTSIDE = auto()  # The worker was killed, or lost with its node. It did nothing wrong itself.
    DIVERGED = auto()  # The loss stopped being finite.
    SETUP = auto()  # The plan cannot work here, so starting again will not help.


@dataclass(frozen=True)
class Plan:
    name: str
    source: SourceSpec
    size: Size | None = None
    device: str = "auto"
    plain: bool = False
    fps: float | None = None
    plugins: tuple[str, ...] = ()
    rest: bool = True
    models: Path | None = None


@dataclass(frozen=True)
class Taught:
    labels: list[str | None]
    clicks: list[dict[str, Any]]
    undoable: str | None = None
    redoable: str | None = None
    pending: bool = False

    @property
    def names(self) -> list[str]:
        """Those that the user gave."""
        return [label for label in self.labels[1:] if label is not None]


@dataclass(frozen=True)
class Tick:
    seq: int
    captured_at: float
    surprise: float | None
    centres: list[tuple[int, float, float]]  # Each track's id, x and y.


@dataclass(frozen=True)
class Click:
    x: float
    y: float
    seq: int | None = None
    box: tuple[float, float, float, float] | None = None
    points: Sequence[tuple[float, float, bool]] = ()
    extent: Literal["whole", "part"] | None = None


class Command[T]:
    pass


@dataclass(frozen=True)
class Controls(Command[None]):
    paused: bool = False
    learning: bool = True
    threads: int | None = None  # By default, an equal share of the cores among `sharers` streams.
    sharers: int = 1
    tuning: Mapping[str, Any] = field(default_factory=dict)
    ignore: Sequence[Sequence[float]] = ()


@dataclass(frozen=True)
class Start(Command[None]):
    """A worker's first command. `seq` is that of the last frame of the worker before it."""

    plan: Plan
    controls: Controls
    seq: int
    first_id: int = 1  # For tracks.


@dataclass(frozen=True)
class Load(Command[None]):
    """Replace the agent, with a new one if there is no checkpoint. If it is refused, nothing changes."""

    checkpoint: Checkpoint | None
    pretrained: bool = True
    new_weights: bool = False  # Take only the labels and remembered frames from the checkpoint.
    foreign: bool = False  # Try it out first.


@dataclass(frozen=True)
class Inspect(Command["AgentStatus"]):
    """What `load` would give, or its refusal. Nothing changes."""

    load: Load


@dataclass(frozen=True)
class Scrub(Command[Checkpoint | None]):
    """This other checkpoint without what the stream ignores, or None if there is nothing to take out."""

    checkpoint: Checkpoint


@dataclass(frozen=True)
class Snapshot(Command[Checkpoint]):
    """Records that the server already has come back empty."""

    known: frozenset[str] = frozenset()
    optimiser: bool = True
    weights_only: bool = False


@dataclass(frozen=True)
class Reconnect(Command[None]):
    source: SourceSpec


@dataclass(frozen=True)
class Halt(Command[None]):
    """Take no more frames or clicks, so that the last checkpoint is the last word."""


@dataclass(frozen=True)
class StepOnce(Command[None]):
    pass


@dataclass(frozen=True)
class Teach(Command[int]):
    """Answered with the thing's id."""

    label: str
    by: Literal["look", "instance", "role"]
    click: Click


@dataclass(frozen=True)
class Outline(Command[bytes]):
    """A PNG of what a click would teach. The learner goes on meanwhile."""

    click: Click
    quick: bool


@dataclass(frozen=True)
class Undo(Command[None]):
    expect: str | None = None


@dataclass(frozen=True)
class Redo(Command[None]):
    expect: str | None = None


@dataclass(frozen=True)
class Forget(Command[None]):
    label: str


class Immediate[T](Command[T]):
    """Answered at once, even in the middle of a step."""


@dataclass(frozen=True)
class Want(Immediate[None]):
    """Send these products of the current frame and of each new one; with None, send no frames."""

    names: frozenset[str] | None


@dataclass(frozen=True)
class Fetch(Immediate["Frame"]):
    names: frozenset[str]
    seq: int | None = None


@dataclass(frozen=True)
class Probe(Immediate[dict[str, Any]]):
    x: float
    y: float
    names: tuple[str, ...]
    seq: int | None = None


@dataclass(frozen=True)
class Timeline(Immediate[list[Tick]]):
    span: Span


@dataclass(frozen=True)
class Pin(Immediate[None]):
    """These frames outlive newer ones."""

    spans: tuple[Span, ...]


@dataclass(frozen=True)
class Watch(Immediate[None]):
    """Look for events by these rules; with None, end them all."""

    rules: Rules | None


@dataclass(frozen=True)
class Retry(Immediate[None]):
    pass


@dataclass(frozen=True)
class EndSharing(Immediate[None]):
    """Forget every picture that the browser has sent."""


@dataclass(frozen=True)
class Hold(Immediate[None]):
    seq: int


@dataclass(frozen=True)
class Push(Immediate[None]):
    jpeg: bytes


@dataclass(frozen=True)
class Answer(Immediate[None]):
    """To a `Question`: the click model's bytes, or why there are none."""

    number: int
    reply: bytes | str


@dataclass(frozen=True)
class Question:
    """For the click model."""

    number: int
    data: bytes


@dataclass(frozen=True)
class Request:
    number: int | None  # None if no reply is wanted.
    command: Command[Any]


@dataclass(frozen=True)
class Reply:
    number: int
    value: Any = None
    error: UserError | None = None


@dataclass(frozen=True)
class Frame:
    seq: int
    captured_at: float
    dt: float
    arrays: Mapping[str, np.ndarray]
    version: int = 0  # Rises when the same frame's fields are made again.


@dataclass(frozen=True)
class AgentStatus:
    """What the agent says of itself, read between steps."""

    steps: int = 0
    losses: Mapping[str, float] = field(default_factory=dict)
    health: Mapping[str, float] = field(default_factory=dict)
    tuning: Mapping[str, Any] = field(default_factory=dict)
    notices: Sequence[str] = ()
    revision: int = 0  # Rises whenever what was taught changes.
    next_id: int = 1
    lost: Sequence[str] = ()
    taught: Taught = field(default_factory=lambda: Taught(["background"], []))


@dataclass(frozen=True)
class Report:
    """Sent several times a second, so it is also the worker's sign of life."""

    state: State = State.STARTING
    reason: str | None = None
    resting: bool = False
    source_state: State = State.STARTING
    fingerprint: str | None = None
    retry_in: float | None = None
    seq: int = 0
    held: Sequence[Span] = ()
    device: str | None = None
    threads: int | None = None
    size: Size | None = None
    source_size: Size | None = None
    source_rate: float = 0.0
    learner_rate: float = 0.0
    step_seconds: float = 0.0
    latency_seconds: float = 0.0
    dropped: int = 0
    busy_for: float = 0.0  # Seconds that the learner has spent on its present step or command.
    agent_status: AgentStatus = field(default_factory=AgentStatus)


@dataclass(frozen=True)
class LogLine:
    """A line for the server's log."""

    level: int
    text: str


@dataclass(frozen=True)
class Crash:
    reason: str
    cause: Cause
    trace: str


Message = Reply | Frame | Report | News | Question | LogLine | Crash
