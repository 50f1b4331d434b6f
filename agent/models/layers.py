"""The few building blocks that every network here shares."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

LEAK = 0.1


class Conv(nn.Conv2d):
    """A convolution that keeps the size, or halves it with cell centres aligned. It works channels-last."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        side: int = 3,
        *,
        stride: int = 1,
        dilation: int = 1,
        gain: float = 1.0,
    ) -> None:
        super().__init__(inputs, outputs, side, stride, dilation * (side - 1) // 2, dilation)
        nn.init.normal_(self.weight, std=gain * (inputs * side * side) ** -0.5)
        assert self.bias is not None
        nn.init.zeros_(self.bias)

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.contiguous(memory_format=torch.channels_last))


class Layer(Conv):
    """A convolution and a leaky rectifier, whose units cannot die over a long life."""

    def __init__(self, inputs: int, outputs: int, side: int = 3, *, stride: int = 1, dilation: int = 1) -> None:
        super().__init__(inputs, outputs, side, stride=stride, dilation=dilation, gain=1.3)

    def forward(self, input: Tensor) -> Tensor:
        return F.leaky_relu_(super().forward(input), LEAK)


def _cells(field: Tensor) -> Tensor:
    """NHW×C. Unlike a batched product, a plain one lays its gradient out as the field is, which spares slow copies."""
    return field.permute(0, 2, 3, 1).flatten(0, 2)


class Head(nn.Module):
    """A 1×1 convolution whose output is float32 planes, the layout in which sums over channels are fast."""

    def __init__(self, inputs: int, outputs: int, gain: float = 1.0) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(outputs, inputs) * gain * inputs**-0.5)
        self.bias = nn.Parameter(torch.zeros(outputs, 1))

    def forward(self, field: Tensor) -> Tensor:
        n, _, height, width = field.shape
        return torch.addmm(self.bias, self.weight, _cells(field).T).float().view(-1, n, height, width).transpose(0, 1)


class Trunk(nn.Module):
    """Sums 1×1 projections of its inputs, then applies residual 3×3 layers. Coarser inputs are repeated.

    The projections are matrix products, which read either layout and write channels-last without a copy.
    """

    def __init__(self, inputs: tuple[int, ...], width: int, dilations: tuple[int, ...]) -> None:
        super().__init__()
        self.entries = nn.ParameterList(torch.randn(n, width) * (n * len(inputs)) ** -0.5 for n in inputs)
        self.bias = nn.Parameter(torch.zeros(width))
        self.layers = nn.ModuleList(Layer(width, width, dilation=d) for d in dilations)

    def forward(self, *inputs: Tensor) -> Tensor:
        n, _, height, width = inputs[0].shape
        total: Tensor | None = None
        for entry, field in zip(self.entries, inputs, strict=True):
            cells = _cells(field)
            if total is None:
                total = torch.addmm(self.bias, cells, entry)
            elif (repeat := width // field.shape[-1]) == 1:
                total.addmm_(cells.to(total.dtype), entry.to(total.dtype))
            else:  # Repeating the weights widens each row, and adding whole rows is fast in both passes.
                rows = (cells @ torch.cat([entry] * repeat, 1)).view(n * height // repeat, 1, -1)
                total = (total.view(len(rows), repeat, -1) + rows).view(total.shape)
        assert total is not None
        hidden = F.leaky_relu_(total, LEAK).view(n, height, width, -1).permute(0, 3, 1, 2)
        for layer in self.layers:
            hidden = hidden + layer(hidden)
        return hidden


@torch.no_grad()
def compress(vectors: Tensor) -> Tensor:
    """A signed logarithm, so that a network can read a tenth of a pixel and forty pixels alike. It has no gradient."""
    return vectors.abs().mul_(4).add_(1).log_().mul_(0.5).copysign_(vectors)
