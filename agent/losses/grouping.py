"""What moves together belongs together: the terms that keep `features` from collapsing.

`movers` is N×K×H×W: each channel is the share of a cell that one followed thing covers, or all zero.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ..models.appearance import similarity_odds

_COHERENT = 0.8  # The length of a mover's mean feature, above which its cells agree.
_LOOKALIKES = 5  # Times a mover's area: a thing has fewer cells than that which look like it.
_SMALL = 40  # Cells added to each region's area, so that a speck's error is not magnified.
_PRESENT = 8  # Cells of a mover that a window must show for it to count in full.
_TWIN, _LIMB = 0.6, 0.3  # How far another mover is excused as a counter-example, and how much more if it moves.
_RIVALRY = 8  # How sharply a mover is told from its nearest rivals.
_UNLIKE = 0.35  # Tracks more alike than this may be one thing that was lost and found again, or its limbs.


def pool(field: Tensor, movers: Tensor) -> Tensor:
    """N×K×C: the field's mean over each mover."""
    shares = movers.flatten(2)
    return (field.flatten(2) @ shares.mT).mT.float() / (shares.sum(2, keepdim=True) + 1e-3)


def region_error(odds: Tensor, inside: Tensor, weight: Tensor) -> Tensor:
    """N×K: each channel's cross-entropy per cell of its region, so that small things count as much as large ones."""
    errors = F.binary_cross_entropy_with_logits(odds, inside, weight, reduction="none")
    return errors.sum((2, 3)) / (inside.sum((2, 3)) + _SMALL)


class Groups(NamedTuple):
    """The movers as the features see them."""

    means: Tensor  # N×K×C
    present: Tensor  # N×K: falls to 0 for a mover of which the window shows only a few cells.
    odds: Tensor  # N×K×H×W: that a cell looks like each mover does, here and at other times.


def group(features: Tensor, movers: Tensor, own: Tensor) -> Groups:
    """`own` is N×K×C: how each mover has looked along its track, or zero."""
    means = pool(features, movers)
    present = (movers.sum((2, 3)) / _PRESENT).clamp(max=1)
    return Groups(means, present, similarity_odds(features, F.normalize(means + own, dim=2)))


def separation(groups: Groups, movers: Tensor, moving: Tensor, known: Tensor) -> Tensor:
    """Each mover's cells should look like it, and no other cell should.

    Other movers count less as counter-examples, since they may be twins of this one or, if they move, its limbs.
    """
    excused = movers * (_TWIN + _LIMB * moving[..., None, None])
    others = (excused.sum(1, keepdim=True) - excused).clamp(0, 0.9)
    errors = region_error(groups.odds, movers, known * (1 - others))
    return (torch.log1p(errors) * groups.present).sum() / (groups.present.sum() + 0.1)


def identity(groups: Groups, own: Tensor, rivals: Tensor) -> Tensor:
    """A mover should look more like its own track than like R×C `rivals`, other than those that may be itself.

    Without this, things that never move at the same time all get one feature, which says "moved".
    """
    distinct = (own @ rivals.T < _UNLIKE) & rivals.any(1)
    gaps = (groups.means @ rivals.T).float() - (groups.means * own).sum(2, keepdim=True)
    errors = torch.log1p(((_RIVALRY * gaps).exp() * distinct).sum(2))
    weight = groups.present * own.any(2)
    return (errors * weight).sum() / (weight.sum() + 0.1)


@torch.no_grad()
def singled_out(groups: Groups, movers: Tensor) -> Tensor:
    """Which movers are things in the features' eyes: their cells agree, and not much else looks like them.

    One whose cells disagree is probably two things, one carrying the other. One that looks like much of the
    picture is a patch of background that parallax or an error set moving.
    """
    lookalikes = (groups.odds > 0).sum((2, 3))
    return (
        (groups.means.norm(dim=2) > _COHERENT) & (groups.present == 1) & (lookalikes < _LOOKALIKES * movers.sum((2, 3)))
    )
