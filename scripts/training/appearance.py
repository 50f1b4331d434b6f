"""Trains the appearance network with the live losses, the generated things standing in for movers."""

from collections.abc import Iterator

import torch
from torch import Tensor

from ownflow.agent.catalogue import FEATURES
from ownflow.agent.models.network import Network
from ownflow.agent.ops import shrink
from ownflow.agent.replay.views import MOVERS, Windows, make_view, open_pair
from ownflow.agent.runtime.trees import tensors_in
from ownflow.agent.terms import SEPARATION, A, E
from ownflow.agent.training.objective import ViewBatch, thing_losses

from .clips import Studio


def examples(_: Network, studio: Studio) -> Iterator[list[Tensor]]:
    while True:
        clip = studio.clip(144, 128, 2, fastest=8)
        things, flow = torch.from_numpy(clip.things[1]), torch.from_numpy(clip.flows[0]).permute(2, 0, 1)
        masks = (things == things.max() - torch.arange(MOVERS)[:, None, None]) & (things > 0)
        movers, travel = shrink(masks.float(), 2).numpy(), shrink(flow / 2, 2).numpy()
        view = make_view(clip.frames[::-1].transpose(0, 3, 1, 2), movers, travel=travel, moving=False)
        yield tensors_in(open_pair(view, studio.rng))


def loss(network: Network, *batch: Tensor) -> Tensor:
    zeros = network.inertia.gain.new_zeros
    strangers = zeros(2, MOVERS, FEATURES), zeros(1, FEATURES)  # No thing is seen twice.
    views = (ViewBatch(Windows._make([*view, None]), strangers, zeros(0)) for view in zip(*batch, strict=True))
    found = (thing_losses(network, view)[0] for view in views)
    return torch.stack([losses[A] + losses[E] + losses[SEPARATION] for losses in found]).mean()
