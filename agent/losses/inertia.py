"""Eq. 9 with φ = v: the loss of the one weight that says how far the flow leans on its past."""

from torch import Tensor

from ..models.inertia import Inertia, believed_gap
from ..ops import length, weighted_mean


def inertia_error(inertia: Inertia, gap: Tensor, next_gap: Tensor, measure: Tensor) -> Tensor:
    """How far the steadied velocity is from the next frame's, whose noise is its own.

    `next_gap` lies on this frame's grid, and is what it would have been with no lean in this frame.
    """
    return weighted_mean(length(next_gap + believed_gap(gap) * inertia.lean(), 0.02).clamp(max=1), measure)
