"""Trains the encoder and the velocities against known flow."""

from collections.abc import Callable

from torch import Tensor

from ownflow.agent.known_motion import known_motion_error
from ownflow.agent.network import Network

from .batches import Pool
from .clips import Studio


def motion_loss(
    network: Network, studio: Studio, size: tuple[int, int] = (160, 128), batch: int = 4
) -> Callable[[], Tensor]:
    pool = Pool(studio, lambda: studio.clip(*size, 2, fastest=48), 2000)

    def loss() -> Tensor:
        pictures, flows, _ = pool.batch(batch)
        before, now = network.encoder(pictures.flatten(0, 1)).halves()
        return known_motion_error(network.velocities(now, before), flows[0])

    return loss
