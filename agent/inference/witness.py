"""What happens in the frames, worked out on the host: the tracks, their contacts, and what is unusual."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..catalogue import STRIDE
from ..frames import region_slices
from ..tracking.contacts import Contacts, Handling
from ..tracking.tracks import Tracker, Tracking
from ..tuning import Transport
from ..usual import Sample, Usual, Verdict
from .moment import Moment
from .observer import Observation

_USUAL_STEP = 1 / 30  # Seconds between frames that come with no times, or with times that make no sense.


class Frame(NamedTuple):
    """A frame as the host's parts take it."""

    observation: Observation
    moment: Moment
    flow: np.ndarray  # H×W×2
    seconds: float  # Since the last frame that was not a repeat.

    @property
    def follows(self) -> bool:
        return self.observation.digest.summary["age"] > 1

    @property
    def stutters(self) -> bool:
        """Whether the camera has only sent its last frame again."""
        return self.follows and self.observation.digest is self.observation.earlier


class Happenings(NamedTuple):
    tracking: Tracking
    verdict: Verdict
    handling: Handling


class Witness:
    def __init__(self) -> None:
        self.tracker, self.usual = Tracker(), Usual()
        self.contacts = Contacts(self.tracker)
        self._time: float | None = None

    def seconds_until(self, time: float | None) -> float:
        last, self._time = self._time, time
        return time - last if time is not None and last is not None and time > last else _USUAL_STEP

    def cut(self) -> None:
        self.tracker.cut()
        self.contacts.cut()
        self.usual.cut()

    def see(self, frame: Frame, held: Mapping[int, np.ndarray], learn: bool, transport: Transport) -> Happenings:
        """`held` has the mask of each thing that is followed by other means."""
        moment = frame.moment
        ignored = list(region_slices(moment.ignored, *moment.size))
        held = self.contacts.carry(moment.frame, frame.flow, held)
        tracking = self.tracker.update(moment.frame, frame.flow, frame.seconds, held, ignored)
        verdict = self.usual.step(_sample(frame), learn) if frame.follows else Verdict()
        return Happenings(tracking, verdict, self.contacts.update(tracking, frame.seconds, transport))


def _sample(frame: Frame) -> Sample:
    observation, moment = frame.observation, frame.moment

    def cropped(field: np.ndarray) -> np.ndarray:
        rows, columns = (
            round(n * side / full) for n, side, full in zip(field.shape, moment.size, moment.padded, strict=False)
        )
        return field[:rows, :columns]

    general, step = observation.general(), STRIDE * max(moment.size[0] // 240, 1)
    flow = np.ascontiguousarray(frame.flow[step // 2 :: step, step // 2 :: step])
    fine = None if general is None else cropped(general[1].transpose(1, 2, 0))
    return Sample(moment.frame, frame.seconds, flow, cropped(observation.digest.surprise), fine)
