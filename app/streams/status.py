"""What the API says of a stream."""

from enum import StrEnum
from typing import Any

from pydantic import BaseModel, Field

from ..sources import Kind
from ..sources.frames import MIN_SIDE
from ..state.checkpoints import Previous
from ..worker.messages import Report, State

_KEEPING_UP = 0.9  # Of the source's rate.
_FEW_PIXELS = 128 * 96  # Below this, a step costs about the same at any size.


class Origin(StrEnum):
    API = "api"
    CONFIG = "config"  # The command line, a variable or the config file.
    DEFAULT = "default"  # The demo, when no source is named.


class Consequences(BaseModel):
    """What a reset or an upload would set aside, and what the stream would have instead."""

    dropped_labels: list[str]
    dropped_steps: int
    labels: list[str]
    steps: int


class Status(BaseModel):
    name: str
    source: str = Field(description="Without its secrets")
    kind: Kind
    origin: Origin = Field(description="Who named the stream: the API, the configuration, or nobody")
    has_login: bool
    sharing: bool = Field(description="Whether a browser is sending its camera now")
    state: State
    resting: bool = Field(description="The scene is still, so most frames are left out until something moves")
    source_state: State = Field(description="The source's own state, also while the stream is paused")
    fingerprint: str | None = Field(description="Of the camera's certificate, if that was refused")
    retry_in: float | None = Field(description="Seconds to the next login, after one was refused")
    reason: str | None = Field(description="Why the stream is in this state, if that needs saying")
    notice: str | None = Field(description="The last crash, rollback or failure to save")
    notices: list[str] = Field(description="Why a faster way, the GPU, a model or a record is not used")
    advice: str | None = Field(description="What would help, if the learner is slower than the source")
    seq: int = Field(description="The current frame's number; it rises by one with each frame processed")
    held: list[tuple[int, int]] = Field(description="The first and last `seq` of each run of frames that can be read")
    steps: int = Field(description="Frames learned from, over the stream's whole life")
    paused: bool
    learning: bool
    plain: bool
    device: str | None
    threads: int | None
    size: tuple[int, int] | None = Field(description="The working size: width, height")
    source_size: tuple[int, int] | None
    source_rate: float = Field(description="Frames a second")
    learner_rate: float = Field(description="Frames a second")
    dropped: int = Field(description="Frames that were overtaken or damaged")
    latency_ms: float = Field(description="From a frame's arrival to its result")
    step_ms: float
    losses: dict[str, float]
    health: dict[str, float]
    tuning: dict[str, Any]
    ignore: list[list[float]]
    labels: list[str | None]
    lost: list[str] = Field(description="Labels taught by instance whose thing is not in view")
    previous: Previous | None = Field(description="The state that `revert` goes back to")
    restarts: int
    saves: int
    failed_saves: int
    clients: int


def advise(report: Report, sharers: int, learning: bool) -> str | None:
    if report.state is not State.RUNNING or report.resting or not report.size or not report.learner_rate:
        return None
    if report.step_seconds * report.source_rate * _KEEPING_UP <= 1:
        return None
    width, height = (8 * round(side * 0.7 / 8) for side in report.size)  # Half the pixels.
    remedies = {
        "a GPU": report.device == "cpu",
        "fewer streams on this machine": sharers > 1,
        f"--size {width}x{height}": width * height >= _FEW_PIXELS and min(width, height) >= MIN_SIDE,
        "freezing learning": learning,
        "a lower --fps": True,
    }
    share = f"{report.learner_rate:.1f} of the source's {report.source_rate:.0f} frames a second"
    choices = ", or ".join(text for text, fits in remedies.items() if fits)
    return f"The learner takes {share}, always the newest. To skip fewer, try {choices}."
