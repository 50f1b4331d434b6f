"""The error against motion that is known exactly, because we made it."""

import torch
from torch import Tensor

from .operators import length, shrink
from .velocity import Match, Motion

_MATCH_WEIGHT = 0.15


def _mismatch(match: Match, truth: Tensor) -> Tensor:
    """The cross-entropy of a search's raw likeness against the true offset, shared among its four cells."""
    target = (1 - ((truth - match.start)[:, :, None] - match.offsets).abs()).clamp(min=0).prod(1)
    return -(target * (match.likeness * 12).log_softmax(1)).sum(1).mean()


def known_motion_error(motion: Motion, truth: Tensor) -> Tensor:
    """Every level's end-point error, under a root so that one hard picture cannot drown the others."""
    truths = {1: truth, 4: shrink(truth, 4)}
    truths[8] = shrink(truths[4], 2)
    truths[16] = shrink(truths[8], 2)
    (v4, v8, v16), (c1, c4, c8), (m8, m16) = motion.groups, motion.chosen, motion.matches
    levels = [(motion.flow, 1, 3.0), (c1, 1, 0.6), (v4, 4, 1.0), (c4, 4, 0.4), (v8, 8, 0.5), (c8, 8, 0.4)]
    total = _MATCH_WEIGHT * (_mismatch(m8, truths[8] / 8) + _mismatch(m16, truths[16] / 16))
    for velocity, stride, weight in [*levels, (m8.velocity, 8, 0.4), (v16, 16, 0.4)]:
        error = length(torch.sub(truths[stride], velocity, alpha=stride), 0.01).mean((1, 2, 3))
        total = total + weight * (error + 0.05).pow(0.4).mean()
    return total
