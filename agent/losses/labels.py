"""The error of the read-out against what was clicked."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..models.appearance import read_out
from ..replay.views import BACKGROUND, UNNAMED
from .grouping import pool, region_error

_RECOGNISED = 0.7


def label_targets(movers: Tensor, names: Tensor, known: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """What views with N×K `names` say of labels 1 to `count`: where each is, and where that is certain.

    A named thing is not any other label. The rest of the view is not that thing's label, but may be another.
    """
    named = (names[:, None] == torch.arange(1, count + 1, device=names.device)[:, None]).float()
    inside = read_out(movers, named).clamp(max=1)
    claimed = read_out(movers, (names != UNNAMED).float()[:, None]).clamp(max=1)
    corrected = read_out(movers, (names == BACKGROUND).float()[:, None])
    return inside, torch.maximum(named.amax(2)[..., None, None] * known, claimed) + 2 * corrected


def label_error(odds: Tensor, looks: Tensor, movers: Tensor, names: Tensor, known: Tensor) -> Tensor:
    """The error of the labels that `looks` marks. An unnamed mover that is clearly one of them teaches it too."""
    with torch.no_grad():
        belief = pool(odds.sigmoid(), movers) * looks
        guess = F.pad(belief, (1, 0), value=_RECOGNISED).argmax(2)
        inside, certain = label_targets(movers, torch.where(names == UNNAMED, guess, names), known, len(looks))
    return (torch.log1p(region_error(odds, inside, certain)) * looks).mean(0).sum()
