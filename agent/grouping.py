"""What moves together belongs together: the term that keeps `features` from collapsing, and the parts' upkeep.

`movers` is 1×K×H×W: each channel is the share of a cell that one moving thing covers, or all zero.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from .appearance import ALIKE, likeness

_COHERENT = 0.8  # A mover whose features agree less is probably two things, one carrying the other.
_UNUSED, _DUPLICATE = 0.02, 0.8


def pool(field: Tensor, movers: Tensor) -> Tensor:
    """K×C: the field's mean over each mover."""
    shares = movers.flatten(2)[0]
    return (shares @ field.flatten(2)[0].T).float() / (shares.sum(1, keepdim=True) + 1e-3)


def region_error(odds: Tensor, inside: Tensor, weight: Tensor) -> Tensor:
    """Each channel's cross-entropy per cell of its region, so that small things count as much as large ones."""
    errors = F.binary_cross_entropy_with_logits(odds, inside, reduction="none") * weight
    return errors.sum((0, 2, 3)) / (inside.sum((0, 2, 3)) + 40)


def separation(features: Tensor, movers: Tensor, known: Tensor) -> Tensor:
    """Each mover's cells should resemble their mean, and no other cell should.

    Other movers count less as counter-examples, since they may be limbs or twins of this one.
    """
    present = movers.amax((0, 2, 3))
    others = (movers.sum(1, keepdim=True) - movers).clamp(0, 1)
    odds = likeness(features, F.normalize(pool(features, movers), dim=1))
    errors = region_error(odds, movers, known * (1 - 0.6 * others))
    return (torch.log1p(errors) * present).sum() / (present.sum() + 0.1)


def assign_parts(means: Tensor, prototypes: Tensor, usage: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Draws K×C mover means to their nearest parts. Returns that loss, and the parts' next prototypes and usage.

    A part keeps its channel for as long as things of its kind move. A mover unlike every part takes over the
    least used channel, if that has fallen idle. Of two parts that have grown alike, the less used falls idle.
    """
    directions = F.normalize(means, dim=1)
    cosines = (directions @ prototypes.T).float()
    nearest = cosines.amax(1)
    loss = ((1 - nearest) * (nearest > ALIKE) * means.detach().norm(dim=1).square()).sum()
    with torch.no_grad():
        coherent = means.norm(dim=1) > _COHERENT
        member = ((cosines == nearest[:, None]) & (coherent & (nearest > ALIKE))[:, None]).float()
        moved = member.amax(0)
        prototypes = prototypes + 0.05 * member.T @ directions
        usage = torch.lerp(usage, moved, 0.004 * coherent.any().float())

        novel = (coherent & (nearest <= ALIKE)).float()
        first = novel * (novel.cumsum(0) == 1)
        idlest = (usage == usage.min()).float()
        taken = idlest * (idlest.cumsum(0) == 1) * (usage < _UNUSED) * first.sum()
        prototypes = F.normalize(
            torch.lerp(prototypes, (first[None] @ directions).float(), taken[:, None]), dim=1
        )
        usage = torch.lerp(usage, torch.full_like(usage, 1.5 * _UNUSED), taken)

        shadowed = ((prototypes @ prototypes.T > _DUPLICATE) & (usage[:, None] < usage[None])).any(1)
        return loss, torch.where(shadowed[:, None], prototypes.roll(1, 1), prototypes), usage * ~shadowed
