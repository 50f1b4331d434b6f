"""What the things in a frame are, by their look."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ..catalogue import FEATURES, PARTS, ROLES
from ..models.appearance import Appearance, Meaning, grid_for
from ..models.general import blended, general_features
from ..models.network import Network
from ..models.trunk import PretrainedTrunk
from ..ops import resize, shrink, warp
from .motion import MotionState


class Looks(NamedTuple):
    """What the appearance network says of the picture."""

    thumbnail: Tensor
    own: Tensor


class General(NamedTuple):
    """The trunk's latest run. Features are conjugate with the flow (Eq. 9), so until its next one they are carried."""

    features: Tensor
    fine: Tensor  # The trunk's own stride-8 map.
    since: Tensor  # How far each point has come since, in these cells.

    def carry(self, field: Tensor) -> Tensor:
        return warp(field, self.since)


class Things(NamedTuple):
    """On the appearance grid."""

    thumbnail: Tensor  # The picture that the appearance network saw.
    features: Tensor
    meaning: Meaning
    general: General | None
    travel: Tensor  # The flow since the previous frame, in cells.


def blank_things(height: int, width: int, device: torch.device) -> Things:
    rows, columns = grid_for(height, width)

    def zeros(channels: int) -> Tensor:
        return torch.zeros(1, channels, rows, columns, device=device)

    thumbnail = torch.zeros(1, 3, 2 * rows, 2 * columns, device=device)
    meaning = Meaning(*map(zeros, (PARTS, PARTS - 1, PARTS, len(ROLES))))
    return Things(thumbnail, zeros(FEATURES), meaning, None, zeros(2))


def describe(appearance: Appearance, picture: Tensor) -> Looks:
    rows, columns = grid_for(*picture.shape[-2:])
    thumbnail = resize(shrink(picture, 2), (2 * rows, 2 * columns))
    return Looks(thumbnail, appearance(thumbnail))


def describe_generally(trunk: PretrainedTrunk, picture: Tensor) -> General:
    features, fine = general_features(trunk, picture)
    return General(features, fine, torch.zeros_like(features[:, :2]))


def _carried(general: General | None, travel: Tensor) -> General | None:
    if general is None:
        return None
    step = F.avg_pool2d(travel, 2, ceil_mode=True) / 2
    return general._replace(since=warp(general.since, step) + step)


def recognise(
    network: Network,
    last: Things,
    looks: Looks,
    fresh: General | None,
    motion: MotionState,
    interval: Tensor,
) -> Things:
    (thumbnail, features), grid = looks, (last.travel.shape[-2], last.travel.shape[-1])
    travel = resize(motion.velocity, grid) * (interval * (grid[1] / motion.velocity.shape[-1] / 4))
    if (general := fresh or _carried(last.general, travel)) is None:
        hint = network.hints(thumbnail, None)
    else:
        features = blended(features, general.carry(network.blend(general.features)))
        hint = network.hints(thumbnail, general.features, general.carry)
    return Things(thumbnail, features, network.meanings(features, hint), general, travel)
