"""Trains `confidence` on the errors that the trained flow makes."""

from collections.abc import Iterator

import torch
from torch import Tensor

from ownflow.agent.models.confidence import HIDDEN_COST, gather_clues
from ownflow.agent.models.network import Network
from ownflow.agent.ops import in_frame, length, shrink, warp

from . import motion
from .clips import Studio

_LARGEST_ERROR = 24.0  # Pixels. A vector this wrong is useless, and wilder ones would swamp the rest.


def examples(_: Network, studio: Studio) -> Iterator[list[Tensor]]:
    for clip in motion.clips(studio):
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
