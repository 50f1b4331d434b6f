"""The error against motion that is known exactly, because we made it."""

import torch
from torch import Tensor

from .operators import length, shrink
from .velocity import Motion

_WEIGHTS = (1.0, 0.4, 0.2, 0.15, 0.1)


def known_motion_error(motion: Motion, truth: Tensor) -> Tensor:
    """Every level's end-point error, under a logarithm so that one hard picture cannot drown the others."""
    t4 = shrink(truth, 4)
    t8 = shrink(t4, 2)
    v4, v8, v16 = motion.groups
    gaps = (motion.flow - truth, v4 * 4 - t4, v8 * 8 - t8, motion.searched * 8 - t8, v16 * 16 - shrink(t8, 2))
    errors = (length(gap, 0.01).mean((1, 2, 3)) for gap in gaps)
    return torch.stack([w * torch.log(e + 0.15).mean() for w, e in zip(_WEIGHTS, errors, strict=True)]).sum()
