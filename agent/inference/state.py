"""Everything known of one frame, which is also all that the next one needs."""

from typing import NamedTuple

import torch
from torch import Tensor

from ..models.inertia import Inertia, Trajectory
from ..models.predictor import EVIDENCE, PLAN
from ..ops import enlarge
from .motion import MotionState, blank_motion
from .prediction import Prediction
from .surprise import surprise
from .things import Things, blank_things


class Temporal(NamedTuple):
    """What a frame's motion means, given the ones before it."""

    flow: Tensor  # As published.
    trajectory: Trajectory
    surprise: Tensor
    usual: Tensor


class FrameState(NamedTuple):
    motion: MotionState
    prediction: Prediction
    temporal: Temporal
    things: Things


def blank(height: int, width: int, device: torch.device) -> FrameState:
    """What comes before the first frame of this padded size."""
    motion = blank_motion(height, width, device)

    def zeros(channels: int) -> Tensor:
        return motion.velocity.new_zeros(1, channels, *motion.velocity.shape[2:])

    temporal = Temporal(motion.flow, Trajectory(zeros(2), zeros(2), zeros(3)), zeros(1), zeros(2))
    prediction = Prediction(zeros(EVIDENCE), zeros(PLAN), motion.before)
    return FrameState(motion, prediction, temporal, blank_things(height, width, device))


def follow(
    inertia: Inertia, last: Temporal, motion: MotionState, misses: Tensor, interval: Tensor, differs: Tensor
) -> Temporal:
    trajectory = inertia(last.trajectory, motion.velocity, interval, (motion.age == 3) * differs)
    flow = motion.flow + enlarge((trajectory.velocity - motion.velocity) * interval, 4)
    return Temporal(
        flow, trajectory, *surprise(misses[:, :1], last.usual, motion.velocity * (interval / 4), motion.age)
    )


def unmoved(state: FrameState) -> FrameState:
    """The same frame again: nothing has moved, nothing is new, and the forecast stands."""
    motion, temporal = state.motion, state.temporal
    flow, *flows = map(torch.zeros_like, (motion.flow, *motion.flows))
    motion = motion._replace(before=motion.pictures.now, flow=flow, flows=flows)
    temporal = temporal._replace(flow=torch.zeros_like(temporal.flow), surprise=torch.zeros_like(temporal.surprise))
    return state._replace(motion=motion, temporal=temporal)
