"""Trains the encoder and the velocities against known flow."""

from collections.abc import Iterator

import torch
from torch import Tensor

from ownflow.agent.losses.augmentation import known_motion_error
from ownflow.agent.models.network import Network

from .clips import Studio


def examples(_: Network, studio: Studio) -> Iterator[list[Tensor]]:
    studio.harsh = 0.25
    while True:
        clip = studio.clip(208, 144, 2, fastest=48)
        frames = clip.frames[..., [1, 1, 1]] if studio.rng.random() < 0.07 else clip.frames
        yield [torch.from_numpy(frames).permute(0, 3, 1, 2), torch.from_numpy(clip.flows[0]).permute(2, 0, 1).half()]


def vary(pairs: Tensor, flows: Tensor) -> list[Tensor]:
    """Mirrors and recolours a batch."""
    for component in (0, 1):
        if torch.rand(()) < 0.5:
            pairs, flows = pairs.flip(-1 - component), flows.flip(-1 - component)
            flows[:, component].neg_()
    return [torch.stack([pairs[:, :, k] for k in torch.randperm(3).tolist()], 2), flows]


def loss(network: Network, pairs: Tensor, flows: Tensor) -> Tensor:
    before, now = network.encoder(torch.cat(pairs.unbind(1)) / 255).halves()
    return known_motion_error(network.velocities(now, before), flows.float())
