"""What one still picture says: `features`, `parts`, `affordance` and `roles`.

This network sees the frame at one fixed scale, whatever the working size, so that what it knows of a thing
survives a change of size. Its grid has about GRID_AREA cells, and its picture has 2 × 2 pixels per cell.
"""

from itertools import pairwise
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..catalogue import FEATURES, PARTS, ROLES, STRIDE
from ..ops import unit
from .encoder import to_tone
from .layers import LEAK, Head, Layer, Trunk

WIDTHS = (24, 32, 48, 64)
GRID_AREA = 80 * 60
ALIKE, SHARPNESS = 0.6, 12.0  # Features of one kind have a cosine above ALIKE.
_UNTAUGHT = 3.0  # The log-odds against an affordance or a role before any has been seen.
IDLE = 0.01  # A part that shows in a smaller share of views than this hardly shows, and may be taken over.


def grid_for(height: int, width: int) -> tuple[int, int]:
    """The grid for a padded picture. Near the usual working size it is the stride-4 grid itself."""
    rows, columns = height // STRIDE, width // STRIDE
    scale = (GRID_AREA / (rows * columns)) ** 0.5
    return (rows, columns) if 0.88 < scale < 1.12 else (max(round(rows * scale), 8), max(round(columns * scale), 8))


def similarity_odds(features: Tensor, kinds: Tensor) -> Tensor:
    """Eq. 12's α: the log-odds that each cell is of each of K×C unit `kinds`. By Eq. 13 it travels as they do."""
    return (read_out(features, kinds) - ALIKE) * SHARPNESS


def read_out(field: Tensor, weights: Tensor) -> Tensor:
    """Eqs. 12 and 19: K linear combinations of a field's C channels."""
    return weights.expand(len(field), -1, -1).bmm(field.flatten(2)).float().unflatten(2, field.shape[-2:])


class Appearance(nn.Module):
    """A small U-Net from a picture to unit `features`."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = Layer(12, WIDTHS[0])
        steps = list(pairwise(WIDTHS))
        self.down = nn.ModuleList(nn.Sequential(Layer(a, b, stride=2), Layer(b, b)) for a, b in steps)
        self.up = nn.ModuleList(Trunk((a, b), a, (1,) if a > WIDTHS[0] else ()) for a, b in reversed(steps))
        self.head = Head(WIDTHS[0], FEATURES)

    def forward(self, picture: Tensor) -> Tensor:
        cells = F.pixel_unshuffle(to_tone(picture), 2)
        rows, columns = cells.shape[-2:]
        levels = [self.stem(F.pad(cells, (0, -columns % 8, 0, -rows % 8), "replicate"))]
        for down in self.down:
            levels.append(down(levels[-1]))
        hidden = levels.pop()
        for up in self.up:
            hidden = up(levels.pop(), hidden)
        return unit(self.head(hidden)[..., :rows, :columns])


def shares(kinds: Tensor) -> Tensor:
    """φ_i for Eq. 24: 1 for the likeliest kind, so that a thing of no clear kind has its whole affordance."""
    return kinds / kinds.amax(1, keepdim=True)


class Hint(NamedTuple):
    """What `Hints` adds to `Meanings`."""

    hidden: Tensor
    gate: Tensor  # How far a cell must show one of the `parts` to have an affordance or a role.


class Meaning(NamedTuple):
    parts: Tensor
    kinds: Tensor  # Parts 1 and up, given that the cell shows a thing at all.
    affordance: Tensor
    roles: Tensor


class Meanings(nn.Module):
    """Pointwise functions of the look, and so conjugate with the flow whenever those are (Eq. 13)."""

    prototypes: Tensor
    usage: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("prototypes", F.normalize(torch.randn(PARTS - 1, FEATURES), dim=1))
        self.register_buffer("usage", torch.zeros(PARTS - 1))  # The share of recent views in which each showed.
        self.hidden = Head(FEATURES, FEATURES, gain=4)
        self.head = Head(FEATURES, PARTS + len(ROLES), gain=0.3)

    def forward(self, features: Tensor, hint: Hint) -> Meaning:
        odds = similarity_odds(features.detach(), self.prototypes) - 7 * (self.usage < IDLE)[:, None, None]
        kinds = odds.softmax(1)
        thing = odds.amax(1, keepdim=True).sigmoid()
        parts = torch.cat([1 - thing, kinds * thing], 1)
        hidden = F.leaky_relu(self.hidden(features.detach()) + hint.hidden, LEAK)
        # The first output serves all kinds, since parts come and go.
        common, own, roles = self.head(hidden).split([1, PARTS - 1, len(ROLES)], 1)
        tendency = (torch.cat([common + own, roles], 1) + (hint.gate * (thing + 1e-6).log() - _UNTAUGHT)).sigmoid()
        affordance, busy, alone = tendency.split([PARTS - 1, len(ROLES) - 1, 1], 1)
        roles = torch.cat([busy, alone * (1 - busy.detach().amax(1, keepdim=True))], 1)
        return Meaning(parts, kinds, F.pad(shares(kinds) * affordance, (0, 0, 0, 0, 1, 0)), roles)
