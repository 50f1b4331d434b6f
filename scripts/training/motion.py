"""Trains the encoder and the velocities against known flow."""

from collections.abc import Iterator

import torch
from torch import Tensor

from ownflow.agent.losses.augmentation import known_motion_error
from ownflow.agent.models.network import Network
from ownflow.agent.models.velocity import Motion

from .clips import Clip, Studio

WIDTH, HEIGHT = 256, 192
_FASTEST = 72  # Pixels a step: as far as the search reaches.
_GREY = 0.07  # The share of clips without colour, as an infrared camera gives them.


def clips(studio: Studio) -> Iterator[Clip]:
    studio.harsh = 0.25
    while True:
        clip = studio.clip(WIDTH, HEIGHT, 2, fastest=_FASTEST)
        if studio.rng.random() < _GREY:
            clip.frames = clip.frames[..., [1, 1, 1]]
        yield clip


def tensors(clip: Clip) -> list[Tensor]:
    return [torch.from_numpy(clip.frames).permute(0, 3, 1, 2), torch.from_numpy(clip.flows[0]).permute(2, 0, 1).half()]


def examples(_: Network, studio: Studio) -> Iterator[list[Tensor]]:
    return map(tensors, clips(studio))


def vary(pairs: Tensor, flows: Tensor) -> list[Tensor]:
    """Mirrors and recolours a batch."""
    for component in (0, 1):
        if torch.rand(()) < 0.5:
            pairs, flows = pairs.flip(-1 - component), flows.flip(-1 - component)
            flows[:, component].neg_()
    return [torch.stack([pairs[:, :, k] for k in torch.randperm(3).tolist()], 2), flows]


def estimate(network: Network, pairs: Tensor) -> Motion:
    before, now = network.encoder(torch.cat(pairs.unbind(1)) / 255).halves()
    return network.velocities(now, before)


def loss(network: Network, pairs: Tensor, flows: Tensor) -> Tensor:
    return known_motion_error(estimate(network, pairs), flows.float())
