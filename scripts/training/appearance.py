"""Trains the appearance network with the live losses, the generated things standing in for movers."""

from collections.abc import Callable

import torch
from torch import Tensor

from ownflow.agent.learning import thing_losses
from ownflow.agent.network import Network
from ownflow.agent.operators import shrink
from ownflow.agent.regions import MOVERS
from ownflow.agent.views import View

from .batches import Pool
from .clips import Studio

BATCH = 2


def appearance_loss(network: Network, studio: Studio) -> Callable[[], Tensor]:
    pool = Pool(studio, lambda: studio.clip(128, 128, 2, fastest=8), 2000)

    def view_loss(pictures: Tensor, flow: Tensor, things: Tensor) -> Tensor:
        masks = things == things.max() - torch.arange(MOVERS)[:, None, None]
        movers = shrink((masks & (things > 0)).float()[None], 2) * 255
        known, names = torch.full_like(movers[:, :1], 255), torch.zeros(MOVERS, dtype=torch.long)
        travel, history, one = shrink(flow[None], 2) / 2, known.repeat(1, 3, 1, 1) * 0, torch.ones(())
        view = View(pictures.flip(0) * 255, travel, movers, known, history, names, one, one)
        losses = thing_losses(network, view, torch.zeros(0)).losses
        return losses["A"] + losses["E"] + losses["separation"]

    def loss() -> Tensor:
        pictures, flows, things = pool.batch(BATCH)
        return torch.stack(
            [view_loss(pictures[:, k], flows[0, k], things[1, k]) for k in range(BATCH)]
        ).mean()

    return loss
