"""The shared encoder: one feature group per level (Fig. 6)."""

from itertools import islice, pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ..catalogue import GROUP_CHANNELS, GROUP_STRIDES
from ..ops import mix, resize, shrink, square
from .layers import Head, Layer

WIDTHS = (16, 24, 40, 64)  # At strides 2, 4, 8 and 16.
MULTIPLE = 16  # Pictures are padded to a multiple of the coarsest stride.
OVERVIEW = 320  # Pixels on the longer side of an overview: the usual working size, so that a larger is never worse.
OVERVIEW_FROM = 400  # Pixels on the longer side. A smaller picture is cheap to match from end to end as it is.


class Encoding(NamedTuple):
    tone: Tensor  # The picture at stride 2, on a logarithmic scale where a change of exposure is an offset.
    detail: Tensor  # Filtered brightness at full size, for the last fraction of a pixel.
    context: list[Tensor]  # Each level's activations, fine to coarse.
    groups: list[Tensor]  # The feature groups φ, at strides 4, 8 and 16.
    overview: tuple["Encoding", ...] = ()  # Of a small copy, if the picture is large.

    def halves(self) -> list["Encoding"]:
        """The first half of the batch, and the second."""
        tones, details = self.tone.chunk(2), self.detail.chunk(2)
        context, groups = ([x.chunk(2) for x in level] for level in (self.context, self.groups))
        overviews = [overview.halves() for overview in self.overview]
        return [
            Encoding(
                tones[k], details[k], [x[k] for x in context], [x[k] for x in groups], tuple(x[k] for x in overviews)
            )
            for k in range(2)
        ]

    def without_context(self) -> "Encoding":
        """All that matching needs of the earlier picture. The activations are large."""
        return self._replace(context=[], overview=tuple(x.without_context() for x in self.overview))


def overview_sizes(height: int, width: int) -> list[tuple[int, int]]:
    """One for a large picture, and none for a small one."""
    longer = max(height, width)
    rows, columns = (max(round(side * OVERVIEW / longer / MULTIPLE), 2) * MULTIPLE for side in (height, width))
    return [(rows, columns)] if longer > OVERVIEW_FROM else []


def blank_encoding(height: int, width: int, device: torch.device) -> Encoding:
    def zeros(channels: int, stride: int) -> Tensor:
        return torch.zeros(1, channels, height // stride, width // stride, device=device)

    overview = tuple(blank_encoding(*size, device) for size in overview_sizes(height, width))
    return Encoding(zeros(3, 2), zeros(1, 1), [], list(map(zeros, GROUP_CHANNELS, GROUP_STRIDES)), overview)


def to_tone(picture: Tensor) -> Tensor:
    return (picture * 1.8).add_(0.22).log_().mul_(2)


class Encoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.levels = nn.ModuleList([Layer(3, WIDTHS[0], 4, stride=2)])
        for narrow, wide in pairwise(WIDTHS):
            self.levels.append(nn.Sequential(Layer(narrow, wide, 4, stride=2), Layer(wide, wide)))
        self.heads = nn.ModuleList(Head(*shape) for shape in zip(WIDTHS[1:], GROUP_CHANNELS, strict=True))
        self.detail = nn.Parameter(torch.full((1, 1, 3, 3), -0.06))
        with torch.no_grad():
            self.detail[..., 1, 1] = 0.6

    def forward(self, picture: Tensor, depth: int = len(WIDTHS)) -> Encoding:
        """`picture` is N×3×H×W RGB from 0 to 1. Levels beyond `depth` are left out."""
        tone = to_tone(picture)
        hidden, context = tone, []
        for level in islice(self.levels, depth):
            hidden = level(hidden)
            context.append(hidden)
        groups = [head(x) for head, x in zip(self.heads, context[1:], strict=False)]
        detail = mix(square(tone.sum(1, keepdim=True)), self.detail.view(1, 9, 1, 1))
        overview = tuple(self(resize(shrink(picture, 2), size)) for size in overview_sizes(*picture.shape[-2:]))
        return Encoding(shrink(tone, 2), detail, context, groups, overview)

    def first_group(self, picture: Tensor) -> Tensor:
        """Feature group 1 alone, without the cost of the deeper levels."""
        return self.heads[0](self.levels[1](self.levels[0](to_tone(picture))))
