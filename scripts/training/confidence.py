"""Trains `confidence` on the errors that the trained flow makes."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from ownflow.agent.models.confidence import HIDDEN_COST, gather_clues
from ownflow.agent.models.network import Network
from ownflow.agent.ops import in_frame, length, shrink, warp

from . import motion
from .clips import Studio

_LARGEST_ERROR = 24.0  # Pixels. A vector this wrong is useless, and wilder ones would swamp the rest.
_FOGGED = 0.1  # The share of clips with little or nothing to match.


def _fogged(frames: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    contrast, noise = rng.choice([0, 0.02, 0.08]), rng.choice([0, 0.7, 2, 4]) * rng.standard_normal(frames.shape)
    return (rng.uniform(5, 230) + rng.normal(0, 8, 3) + contrast * frames + noise).clip(0, 255).astype(np.uint8)


def examples(_: Network, studio: Studio) -> Iterator[list[Tensor]]:
    for clip in motion.clips(studio):
        if studio.rng.random() < _FOGGED:
            clip.frames = _fogged(clip.frames, studio.rng)
        pair, truth = motion.tensors(clip)
        before, now = torch.from_numpy(clip.things)[:, None, None].float()
        seen = (warp(before, truth[None].float(), "nearest") == now) * in_frame(truth[None].float())
        yield [pair, truth, shrink(1 - seen, 4)[0]]


def loss(network: Network, pairs: Tensor, truth: Tensor, hidden: Tensor) -> Tensor:
    """Least where the network gives the logarithm of the mean error."""
    with torch.no_grad():
        before, now = (pairs / 255).unbind(1)
        found = motion.estimate(network, pairs)
        clues = gather_clues(before, now, found.fine.flow, found.groups[1:])
        error = shrink(length(found.fine.flow - truth, 0.01), 4).clamp(max=_LARGEST_ERROR) + HIDDEN_COST * hidden
    expected = network.get_submodule("confidence")(clues)
    return (expected + error * (-expected).exp()).mean()
