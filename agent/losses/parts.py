"""Online clustering of the movers' features into parts."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ..models.appearance import ALIKE, IDLE

_DUPLICATE = 0.8  # The cosine above which two parts are one kind.
# Per view that shows a thing. A prototype keeps up with the features, and usage outlasts a thing's absence.
_PROTOTYPE_RATE, _USAGE_RATE = 0.05, 0.004


class Kinds(NamedTuple):
    """The buffers of `Meanings`."""

    prototypes: Tensor
    usage: Tensor


def assign_parts(means: Tensor, things: Tensor, kinds: Kinds) -> tuple[Tensor, Kinds]:
    """Draws the K×C means of the movers that are `things` to their nearest parts.

    Returns that loss, and the parts' next state.

    A part keeps its channel for as long as things of its kind are followed. A mover unlike every part takes over the
    least used channel, if that has fallen idle. Of two parts that have grown alike, the less used falls idle.
    """
    prototypes, usage = kinds
    directions = F.normalize(means, dim=1)
    cosines = (directions @ prototypes.T).float()
    nearest = cosines.amax(1)
    loss = ((1 - nearest) * (things & (nearest > ALIKE))).sum()
    with torch.no_grad():
        member = ((cosines == nearest[:, None]) & (things & (nearest > ALIKE))[:, None]).float()
        seen = member.amax(0)
        prototypes = prototypes + _PROTOTYPE_RATE * member.T @ directions
        usage = torch.lerp(usage, seen, _USAGE_RATE * things.any().float())

        novel = (things & (nearest <= ALIKE)).float()
        first = novel * (novel.cumsum(0) == 1)
        idlest = (usage == usage.min()).float()
        taken = idlest * (idlest.cumsum(0) == 1) * (usage < IDLE) * first.sum()
        prototypes = F.normalize(torch.lerp(prototypes, (first[None] @ directions).float(), taken[:, None]), dim=1)
        usage = torch.lerp(usage, torch.full_like(usage, 2 * IDLE), taken)

        shadowed = ((prototypes @ prototypes.T > _DUPLICATE) & (usage[:, None] < usage[None])).any(1)
        return loss, Kinds(torch.where(shadowed[:, None], prototypes.roll(1, 1), prototypes), usage * ~shadowed)
