"""What moves together belongs together: the term that keeps `features` from collapsing, and the parts' upkeep.

`movers` is 1×K×H×W: each channel is the share of a cell that one moving thing covers, or all zero.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from .appearance import ALIKE, IDLE, likeness

_COHERENT, _LOOKALIKES = 0.8, 5
_DUPLICATE = 0.8


def pool(field: Tensor, movers: Tensor) -> Tensor:
    """K×C: the field's mean over each mover."""
    shares = movers.flatten(2)[0]
    return (shares @ field.flatten(2)[0].T).float() / (shares.sum(1, keepdim=True) + 1e-3)


def region_error(odds: Tensor, inside: Tensor, weight: Tensor) -> Tensor:
    """Each channel's cross-entropy per cell of its region, so that small things count as much as large ones."""
    errors = F.binary_cross_entropy_with_logits(odds, inside, reduction="none") * weight
    return errors.sum((0, 2, 3)) / (inside.sum((0, 2, 3)) + 40)


def separation(features: Tensor, movers: Tensor, known: Tensor) -> Tensor:
    """Each mover's cells should resemble its mean, and no other cell should.

    Other movers count less as counter-examples, since they may be limbs or twins of this one.
    """
    present = movers.amax((0, 2, 3))
    others = (movers.sum(1, keepdim=True) - movers).clamp(0, 1)
    odds = likeness(features, F.normalize(pool(features, movers), dim=1))
    errors = region_error(odds, movers, known * (1 - 0.6 * others))
    return (torch.log1p(errors) * present).sum() / (present.sum() + 0.1)


def singled_out(features: Tensor, movers: Tensor) -> Tensor:
    """Which movers are things in the features' eyes: their cells agree, and not much else looks like them.

    One whose cells disagree is probably two things, one carrying the other. One that looks like much of the
    picture is a patch of background that parallax or an error set moving.
    """
    means = pool(features, movers)
    lookalikes = (likeness(features, F.normalize(means, dim=1)) > 0).sum((0, 2, 3))
    return (means.norm(dim=1) > _COHERENT) & (lookalikes < _LOOKALIKES * movers.sum((0, 2, 3)))


def assign_parts(means: Tensor, things: Tensor, prototypes: Tensor, usage: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Draws the K×C means of the movers that are `things` to their nearest parts.

    Returns that loss, and the parts' next prototypes and usage.

    A part keeps its channel for as long as things of its kind move. A mover unlike every part takes over the
    least used channel, if that has fallen idle. Of two parts that have grown alike, the less used falls idle.
    """
    directions = F.normalize(means, dim=1)
    cosines = (directions @ prototypes.T).float()
    nearest = cosines.amax(1)
    loss = ((1 - nearest) * (things & (nearest > ALIKE))).sum()
    with torch.no_grad():
        member = ((cosines == nearest[:, None]) & (things & (nearest > ALIKE))[:, None]).float()
        moved = member.amax(0)
        prototypes = prototypes + 0.05 * member.T @ directions
        usage = torch.lerp(usage, moved, 0.004 * things.any().float())

        novel = (things & (nearest <= ALIKE)).float()
        first = novel * (novel.cumsum(0) == 1)
        idlest = (usage == usage.min()).float()
        taken = idlest * (idlest.cumsum(0) == 1) * (usage < IDLE) * first.sum()
        prototypes = F.normalize(torch.lerp(prototypes, (first[None] @ directions).float(), taken[:, None]), dim=1)
        usage = torch.lerp(usage, torch.full_like(usage, 2 * IDLE), taken)

        shadowed = ((prototypes @ prototypes.T > _DUPLICATE) & (usage[:, None] < usage[None])).any(1)
        return loss, torch.where(shadowed[:, None], prototypes.roll(1, 1), prototypes), usage * ~shadowed
