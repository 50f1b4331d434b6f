"""Eq. 21: R, the error of the forecast."""

from torch import Tensor

from ..ops import energy


def prediction_error(forecast: Tensor, frame: Tensor, measure: Tensor) -> Tensor:
    """R (Eq. 21) against the frame that really came next. The root keeps quiet crops from being ignored."""
    squared = (energy(forecast - frame) * measure).mean((1, 2, 3))
    return (squared + 1e-5).sqrt().mean()
