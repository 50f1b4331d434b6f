"""General features: the frozen trunk's maps as one unit vector for each 2 × 2 cells of the appearance grid."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..catalogue import FEATURES, STRIDE
from ..ops import enlarge, resize, unit
from .appearance import grid_for, read_out
from .trunk import CHANNELS, PretrainedTrunk

GENERAL = sum(CHANNELS[1:])
_HALF_CELL = 4  # Pixels. The trunk centres its cells on multiples of 8, and ours lie between those.


def general_features(trunk: PretrainedTrunk, picture: Tensor) -> tuple[Tensor, Tensor]:
    """Those of a padded picture of any size, and the trunk's own stride-8 map."""
    rows, columns = grid_for(*picture.shape[-2:])
    return on_grid(trunk, resize(picture, (STRIDE * rows, STRIDE * columns)))


def on_grid(trunk: PretrainedTrunk, picture: Tensor) -> tuple[Tensor, Tensor]:
    """The same for pictures that are already at the appearance grid's scale."""
    _, fine, coarse = trunk(F.pad(picture[..., _HALF_CELL:, _HALF_CELL:], (0, _HALF_CELL) * 2, "replicate"))
    rows, columns = coarse.shape[-2:]
    coarse = F.interpolate(unit(coarse), (2 * rows - 1, 2 * columns - 1), mode="bilinear", align_corners=True)
    coarse = F.pad(coarse, (0, 1, 0, 1), "replicate")[..., : fine.shape[2], : fine.shape[3]]
    return (torch.cat([unit(fine), coarse], 1) * 0.5**0.5).contiguous(), fine.contiguous()


def onto(coarse: Tensor, like: Tensor) -> Tensor:
    """From the general features' grid to the appearance grid."""
    return enlarge(coarse, 2)[..., : like.shape[-2], : like.shape[-1]]


class Blend(nn.Module):
    """What the general features add to `features`. It starts at nothing, and learns by the same terms as the rest."""

    def __init__(self) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(FEATURES, GENERAL))

    def forward(self, general: Tensor) -> Tensor:
        return read_out(general, self.weight)


def blended(own: Tensor, added: Tensor) -> Tensor:
    """`features`, from the appearance network's own and what `Blend` adds."""
    return unit(own + onto(added, own))
