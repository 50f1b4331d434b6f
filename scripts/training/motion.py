"""Trains the encoder and the velocities against known flow."""

from collections.abc import Callable

from torch import Tensor

from ownflow.agent.known_motion import known_motion_error
from ownflow.agent.network import Network

from .batches import Pool
from .clips import Studio

BATCH = 4


def motion_loss(network: Network, studio: Studio) -> Callable[[], Tensor]:
    pool = Pool(studio, lambda: studio.clip(160, 128, 2), 2000)

    def loss() -> Tensor:
        pictures, flows, _ = pool.batch(BATCH)
        encoding = network.encoder(pictures.flatten(0, 1))
        motion = network.velocities(encoding.rows(slice(BATCH, None)), encoding.rows(slice(BATCH)))
        return known_motion_error(motion, flows[0])

    return loss
