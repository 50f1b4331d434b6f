"""Trains the appearance network with the live losses, the generated things standing in for movers."""

from collections.abc import Callable

import torch
from torch import Tensor

from ownflow.agent.catalogue import FEATURES
from ownflow.agent.glimpses import to_bytes
from ownflow.agent.learning import Showing, thing_losses
from ownflow.agent.network import Network
from ownflow.agent.operators import shrink
from ownflow.agent.regions import MOVERS
from ownflow.agent.views import make_view, open_pair

from .batches import Pool
from .clips import Studio

BATCH = 2


def appearance_loss(network: Network, studio: Studio) -> Callable[[], Tensor]:
    pool = Pool(studio, lambda: studio.clip(144, 128, 2, fastest=8), 2000)
    strangers = torch.zeros(2, MOVERS, FEATURES), torch.zeros(1, FEATURES)  # No thing is seen twice.

    def view_loss(pictures: Tensor, flow: Tensor, things: Tensor) -> Tensor:
        masks = (things == things.max() - torch.arange(MOVERS)[:, None, None]) & (things > 0)
        movers, travel = shrink(masks.float(), 2).numpy(), shrink(flow / 2, 2).numpy()
        view = open_pair(make_view(to_bytes(pictures.flip(0)), movers, travel=travel, moving=False), studio.rng)
        losses, _ = thing_losses(network, Showing(view, strangers, torch.zeros(0)))
        return losses["A"] + losses["E"] + losses["separation"]

    def loss() -> Tensor:
        pictures, flows, things = pool.batch(BATCH)
        return torch.stack([view_loss(pictures[:, k], flows[0, k], things[1, k]) for k in range(BATCH)]).mean()

    return loss
