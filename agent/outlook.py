"""What the next frame should look like, and how wrong that forecast turns out."""

from typing import NamedTuple

import torch
from torch import Tensor

from .predictor import Predictor, gather_evidence, render, squared_gap
from .sight import Sight


class Outlook(NamedTuple):
    evidence: Tensor
    plan: Tensor
    forecast: Tensor


def foresee(predictor: Predictor, sight: Sight, misses: Tensor) -> Outlook:
    doubts = (misses * (sight.age > 1)).split(1, 1)
    evidence = gather_evidence(sight.pictures, sight.velocity, sight.camera, sight.changes, *doubts)
    plan = predictor(evidence, sight.encoding.groups[0])
    return Outlook(evidence, plan, render(sight.pictures, plan).clamp_(0, 1))


def compare(sight: Sight, outlook: Outlook, after: Tensor, pace: Tensor | None) -> Tensor:
    """The misses: the squared errors of the forecast, and of the frame itself, as a forecast of `after`.

    Given a `pace`, the forecast is first made again for the time that really passed.
    """
    forecast = outlook.forecast if pace is None else render(sight.pictures, outlook.plan, pace).clamp_(0, 1)
    return torch.cat([squared_gap(after, guess) for guess in (forecast, sight.pictures.now)], 1) * (sight.age > 0)
