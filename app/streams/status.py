"""What the API says of a stream."""

from typing import Any

from pydantic import BaseModel, Field

from ..sources import Kind
from ..sources.frames import MIN_SIDE
from ..worker.messages import Report, State

_KEEPING_UP = 0.9  # Of the source's rate.
_FEW_PIXELS = 128 * 96  # Below this, a step costs about the same at any size.


class Status(BaseModel):
    name: str
    source: str = Field(description="Without its secrets")
    kind: Kind
    state: State
    reason: str | None = Field(description="Why the stream is in this state, if that needs saying")
    notice: str | None = Field(description="The last crash, rollback or failure to save")
    advice: str | None = Field(description="What would help, if the learner is slower than the source")
    seq: int = Field(description="The current frame's number; it rises by one with each frame processed")
    steps: int = Field(description="Frames learned from, over the stream's whole life")
    paused: bool
    learning: bool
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
    restarts: int
    saves: int
    failed_saves: int
    clients: int


def advise(report: Report, sharers: int, learning: bool) -> str | None:
    if report.state is not State.RUNNING or not report.size or not report.learner_rate:
        return None
    if report.step_seconds * report.source_rate * _KEEPING_UP <= 1:
        return None
    width, height = (8 * round(side * 0.7 / 8) for side in report.size)  # Half the pixels.
    remedies = {
        "a GPU": report.device == "cpu",
        "fewer streams on this machine": sharers > 1,
        f"--size {width}x{height}": width * height >= _FEW_PIXELS and min(width, height) >= MIN_SIDE,
        "freezing learning": learning,
        "a lower frame rate at the camera": True,
    }
    share = f"{report.learner_rate:.1f} of the source's {report.source_rate:.0f} frames a second"
    choices = ", or ".join(text for text, fits in remedies.items() if fits)
    return f"The learner takes {share}, always the newest. To skip fewer, try {choices}."
