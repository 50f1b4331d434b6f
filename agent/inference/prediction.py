"""What the next frame should look like, and how wrong that forecast turns out."""

from typing import NamedTuple

import torch
from torch import Tensor

from ..models.predictor import Predictor, gather_evidence, render, squared_gap
from .motion import MotionState


class Prediction(NamedTuple):
    evidence: Tensor
    plan: Tensor
    forecast: Tensor


def predict(predictor: Predictor, motion: MotionState, misses: Tensor) -> Prediction:
    doubts = (misses * (motion.age > 1)).split(1, 1)
    evidence = gather_evidence(motion.pictures, motion.velocity, motion.camera, motion.changes, *doubts)
    plan = predictor(evidence, motion.encoding.groups[0])
    return Prediction(evidence, plan, render(motion.pictures, plan).clamp_(0, 1))


def compare(motion: MotionState, prediction: Prediction, after: Tensor, interval: Tensor | None) -> Tensor:
    """The misses: the squared errors of the forecast, and of the frame itself, as a forecast of `after`.

    Given a `interval`, the forecast is first made again for the time that really passed.
    """
    forecast = (
        prediction.forecast if interval is None else render(motion.pictures, prediction.plan, interval).clamp_(0, 1)
    )
    return torch.cat([squared_gap(after, guess) for guess in (forecast, motion.pictures.now)], 1) * (motion.age > 0)
