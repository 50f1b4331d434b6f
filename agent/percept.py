"""Everything known of one frame, which is also all that the next one needs."""

from typing import NamedTuple

import torch
from torch import Tensor

from .inertia import Course, Inertia
from .operators import enlarge
from .outlook import Outlook
from .predictor import EVIDENCE, PLAN
from .sight import Sight, blank_sight
from .surprise import surprise
from .things import Things, blank_things


class Sequel(NamedTuple):
    """What a sight means, given the ones before it."""

    flow: Tensor  # As published.
    course: Course
    surprise: Tensor
    usual: Tensor


class Percept(NamedTuple):
    sight: Sight
    outlook: Outlook
    sequel: Sequel
    things: Things


def blank(height: int, width: int, device: torch.device) -> Percept:
    """What comes before the first frame of this padded size."""
    sight = blank_sight(height, width, device)

    def zeros(channels: int) -> Tensor:
        return sight.velocity.new_zeros(1, channels, *sight.velocity.shape[2:])

    sequel = Sequel(sight.flow, Course(zeros(2), zeros(2), zeros(3)), zeros(1), zeros(2))
    outlook = Outlook(zeros(EVIDENCE), zeros(PLAN), sight.before)
    return Percept(sight, outlook, sequel, blank_things(height, width, device))


def follow(inertia: Inertia, last: Sequel, sight: Sight, misses: Tensor, pace: Tensor, differs: Tensor) -> Sequel:
    course = inertia(last.course, sight.velocity, pace, (sight.age == 3) * differs)
    flow = sight.flow + enlarge((course.velocity - sight.velocity) * pace, 4)
    return Sequel(flow, course, *surprise(misses[:, :1], last.usual, sight.velocity * (pace / 4), sight.age))


def unmoved(percept: Percept) -> Percept:
    """The same frame again: nothing has moved, nothing is new, and the forecast stands."""
    sight, sequel = percept.sight, percept.sequel
    sight = sight._replace(flows=[torch.zeros_like(v) for v in sight.flows])
    sequel = sequel._replace(flow=torch.zeros_like(sequel.flow), surprise=torch.zeros_like(sequel.surprise))
    return percept._replace(sight=sight, sequel=sequel)
