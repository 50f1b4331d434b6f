"""The error against motion that is known exactly, because we made it."""

import torch
from torch import Tensor

from ..models.velocity import Fine, Match, Motion, Refined, Searched
from ..ops import length, shrink

# Of each estimate's error. The published flow counts most, and the steps towards it are only guided.
_MATCH_WEIGHT, _GUESS_WEIGHT = 0.15, 0.4  # A search's raw correlation; its velocity, or a refiner's choice.
_COARSE_WEIGHT, _MIDDLE_WEIGHT, _FLOW_WEIGHT = 0.5, 1.0, 3.5
_SHARPNESS = 12  # Log-odds per unit of cosine.
_ROOT, _ROOT_FLOOR = 0.4, 0.05  # A picture's mean error, plus this many pixels, counts to this power.


def _mismatch(match: Match, truth: Tensor) -> Tensor:
    """The cross-entropy of a search's raw correlation against the true offset, shared among its four cells."""
    target = (1 - ((truth - match.start)[:, :, None] - match.offsets).abs()).clamp(min=0).prod(1)
    return -(target * (match.correlation * _SHARPNESS).log_softmax(1)).sum(1).mean()


def _errors(truth: Tensor, stride: int, *weighted: tuple[Tensor, float]) -> Tensor:
    """End-point errors of velocities in cells, each under a root so that one hard picture cannot drown the others."""
    errors = length(torch.cat([torch.sub(truth, v, alpha=stride) for v, _ in weighted]), 0.01)
    roots = (errors.mean((1, 2, 3)) + _ROOT_FLOOR).pow(_ROOT).view(len(weighted), -1).mean(1)
    return sum((root * weight for root, (_, weight) in zip(roots, weighted, strict=True)), roots.new_zeros(()))


def search_error(searched: Searched, truth: Tensor) -> Tensor:
    (m16, m8, _), truth = searched, shrink(truth, 8)
    wide = shrink(truth, 2)
    matches = _MATCH_WEIGHT * (_mismatch(m8, truth / 8) + _mismatch(m16, wide / 16))
    return matches + _errors(truth, 8, (m8.velocity, _GUESS_WEIGHT)) + _errors(wide, 16, (m16.velocity, _GUESS_WEIGHT))


def coarse_error(r8: Refined, truth: Tensor) -> Tensor:
    return _errors(shrink(truth, 8), 8, (r8.velocity, _COARSE_WEIGHT), (r8.chosen, _GUESS_WEIGHT))


def middle_error(r4: Refined, truth: Tensor) -> Tensor:
    return _errors(shrink(truth, 4), 4, (r4.velocity, _MIDDLE_WEIGHT), (r4.chosen, _GUESS_WEIGHT))


def fine_error(fine: Fine, truth: Tensor) -> Tensor:
    return _errors(shrink(truth, 2), 2, (fine.r2.chosen, _GUESS_WEIGHT)) + _errors(truth, 1, (fine.flow, _FLOW_WEIGHT))


def known_motion_error(motion: Motion, truth: Tensor) -> Tensor:
    guesses = search_error(motion.searched, truth) + coarse_error(motion.r8, truth)
    return guesses + middle_error(motion.r4, truth) + fine_error(motion.fine, truth)
