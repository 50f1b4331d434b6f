"""What `affordance` and `roles` read besides `features`: colour, and the trunk's general features.

A few contacts are all that there is to learn from, and `features` know little of a thing that has hardly moved.
"""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..catalogue import FEATURES
from .appearance import Hint, read_out
from .general import GENERAL, onto

HINTS = 3 + GENERAL
_LUMA, _CHROMA, _GENERAL = 4.0, 15.0, 5.7  # Gains that give each input a spread of about a half.


def colours(thumbnail: Tensor, cell: int) -> Tensor:
    """Each cell's mean, with its hue weighed above its brightness."""
    mean = F.avg_pool2d(thumbnail, cell)
    grey = mean.mean(1, keepdim=True)
    return (mean - grey) * _CHROMA + (grey - 0.5) * (_LUMA / 3**0.5)


class Hints(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(FEATURES, HINTS))
        self.gate = nn.Parameter(torch.zeros(()))

    def forward(
        self, thumbnail: Tensor, general: Tensor | None, carry: Callable[[Tensor], Tensor] | None = None
    ) -> Hint:
        """On the appearance grid. `carry` brings a map of the `general` features up to this frame."""
        by_colour, by_general = self.weight.split([3, GENERAL], 1)
        hidden = read_out(colours(thumbnail, 2), by_colour)
        if general is not None:
            coarse = read_out(general, by_general * _GENERAL)
            hidden = hidden + onto(carry(coarse) if carry else coarse, hidden)
        return Hint(hidden, self.gate)

    def disturbed(self, thumbnail: Tensor, general: Tensor | None, noise: Tensor) -> Hint:
        """For learning: on the general features' grid, with N×HINTS×H×1 `noise` on the inputs.

        Without noise, one bottle that was picked up would be told from its like that were not.
        """
        inputs = colours(thumbnail, 4) + noise[:, :3]
        if general is not None:
            inputs = torch.cat([inputs, general * _GENERAL + noise[:, 3:]], 1)
        return Hint(read_out(inputs, self.weight[:, : inputs.shape[1]]), self.gate)
