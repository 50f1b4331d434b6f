"""From a source's frames to the agent's fields: the path that live streams and `ownflow run` share."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from .sources import Frame, Size, Sizing

if TYPE_CHECKING:
    from ownflow.agent import Agent, Fields


def sizing_for(device: object, size: Size | None = None) -> Sizing:
    """`size` if the user gave one, or else an area that suits this torch device."""
    return Sizing(size, 320 * 240 if str(device) == "cpu" else 640 * 480)


@dataclass(frozen=True)
class Step:
    fields: Fields
    dt: float  # Seconds on the source's clock since the previous step's frame; 0 at the first.


class Pipeline:
    """Feeds one agent. Make a new one when the agent is replaced."""

    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        self._time: float | None = None

    def step(self, frame: Frame, learn: bool = True, skipped: int = 0) -> Step:
        if frame.cut or self._time is None:
            self.agent.cut()
        fields = self.agent.step(frame.rgb, learn=learn and not frame.damaged, time=frame.time, skipped=skipped)
        dt = 0.0 if self._time is None else frame.time - self._time
        self._time = frame.time
        return Step(fields, dt)
