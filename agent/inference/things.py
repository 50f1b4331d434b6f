"""What the things in a frame are, how they move against the camera, and what they do to one another."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ..catalogue import FEATURES, PARTS, ROLES
from ..models.appearance import Appearance, Meaning, grid_for
from ..models.general import blended, general_features
from ..models.network import Network
from ..models.trunk import PretrainedTrunk
from ..ops import blur, resize, shrink, warp
from ..tracking import interaction
from ..tuning import Transport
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
    """On the appearance grid, with velocities in quarters of a cell per usual step."""

    thumbnail: Tensor  # The picture that the appearance network saw.
    features: Tensor
    meaning: Meaning
    general: General | None
    travel: Tensor  # The flow since the previous frame, in cells.
    drift: Tensor  # The velocity against the camera's.
    bodily: Tensor  # The same, as the velocity of the part at each cell.
    interaction: Tensor  # (n − 1)×(n − 1)×H×W
    history: Tensor


def blank_things(height: int, width: int, device: torch.device) -> Things:
    rows, columns = grid_for(height, width)

    def zeros(channels: int, batch: int = 1) -> Tensor:
        return torch.zeros(batch, channels, rows, columns, device=device)

    thumbnail = torch.zeros(1, 3, 2 * rows, 2 * columns, device=device)
    meaning = Meaning(*map(zeros, (PARTS, PARTS - 1, PARTS, len(ROLES))))
    motions, states = map(zeros, (2, 2, 2)), (zeros(PARTS - 1, PARTS - 1), zeros(3, PARTS - 1))
    return Things._make([thumbnail, zeros(FEATURES), meaning, None, *motions, *states])


def _ground(colours: Tensor, backdrop: Tensor, camera: Tensor) -> Tensor:
    """A shadow dims every colour alike. The backdrop is only believed while most of the picture matches it."""
    ratios = (colours + 0.02) / (backdrop + 0.02)
    low, high = ratios.amin(1, keepdim=True), ratios.amax(1, keepdim=True)
    ground = ((low > 0.72) & (high < 1.1) & (high < 1.1 * low)).float()
    return ground * ((ground.mean() > 0.6) & (camera.abs().mean() < 0.5))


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
    transport: Transport,
) -> Things:
    (thumbnail, features), meanings, grid = looks, network.meanings, (last.drift.shape[-2], last.drift.shape[-1])
    scale = grid[1] / motion.velocity.shape[-1]
    velocity, camera = (resize(torch.cat([motion.velocity, motion.camera], 1), grid) * scale).split(2, 1)
    drift, travel = velocity - camera, velocity * (interval / 4)
    if (general := fresh or _carried(last.general, travel)) is not None:
        features = blended(features, general.carry(network.blend(general.features)))
    meaning = meanings(features)
    ground = _ground(shrink(thumbnail, 2), resize(shrink(motion.pictures.backdrop, 4), grid), camera)
    keep, settled = (motion.age > 1).float(), (motion.age == 3).float()
    astir = interaction.moving(drift)
    # Something that moves is a thing even before a part has been found for it.
    unclaimed = (1 - blur(1 - meaning.parts[:, :1], 2).mul(3).clamp(max=1)) * (1 - ground)
    things = meaning.kinds * torch.maximum(1 - meaning.parts[:, :1], astir * unclaimed)
    drifts = interaction.part_velocities(drift, things)
    bodily = (drifts * meaning.kinds.transpose(0, 1)).sum(0, keepdim=True)
    before = torch.lerp(bodily, warp(last.bodily, (bodily + camera) * (interval / 4)), settled)
    agency = (meaning.kinds * meanings.agency[:, None, None]).sum(1, keepdim=True)
    contacts = interaction.find_contacts(bodily, before, things, agency, astir)
    source = interaction.interaction_source(contacts, things)
    velocities = (drifts + camera) * interval
    psi = interaction.advance(last.interaction * keep, source, velocities, things, transport)
    history = interaction.record(last.history * keep, contacts, velocities, things)
    return Things(thumbnail, features, meaning, general, travel, drift, bodily, psi, history)
