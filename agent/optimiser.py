"""Adam over one flat vector that all the weights are views of, so that a step is a few large operations."""

from math import log
from typing import NamedTuple

import torch
from torch import Tensor, nn

from .network import Network

MOMENTUM, MEMORY = 0.9, 0.995


class Pace(NamedTuple):
    gain: float  # On the learning rate.
    tether: (
        float  # The pull back to the first weights per unit of rate. It bounds drift and keeps plasticity.
    )


PACES = {
    "encoder": Pace(1, 0.1),
    "velocities": Pace(1, 0.1),
    "predictor": Pace(0.7, 0.2),
    "appearance": Pace(1, 0.05),
    "meanings": Pace(3, 0.02),
    "read_out": Pace(2, 0),
}
_FLOW = ("encoder", "velocities")


def _view(flat: Tensor, like: Tensor, offset: int) -> Tensor:
    return flat.as_strided(like.shape, like.stride(), offset)


class Optimiser:
    def __init__(self, network: Network) -> None:
        self._network = network
        self.parameters: list[nn.Parameter] = []
        self._spans: dict[str, slice] = {}
        offsets = [0]
        for name in PACES:
            start = offsets[-1]
            for parameter in (p for p in network.get_submodule(name).parameters() if p.requires_grad):
                self.parameters.append(parameter)
                offsets.append(offsets[-1] + parameter.numel())
            self._spans[name] = slice(start, offsets[-1])
        self._weights = network.maturity.new_zeros(offsets.pop())
        self._gradient, self._change = torch.zeros_like(self._weights), torch.zeros_like(self._weights)
        self._gradients = [
            _view(self._gradient, *pair) for pair in zip(self.parameters, offsets, strict=True)
        ]
        for parameter, offset in zip(self.parameters, offsets, strict=True):
            parameter.data = _view(self._weights, parameter, offset).copy_(parameter.data)
        self.state = {
            "mean": torch.zeros_like(self._weights),
            "square": torch.zeros_like(self._weights),
            "anchor": self._weights.clone(),
            "count": self._weights.new_zeros(()),
            "skipped": self._weights.new_zeros(()),
        }

    def differentiate(self, loss: Tensor) -> None:
        torch._foreach_copy_(self._gradients, list(torch.autograd.grad(loss, self.parameters, materialize_grads=True)))

    @torch.no_grad()
    def prepare(self, rate: float) -> Tensor:
        """Works out the step without touching a weight, which inference may still be reading.

        Returns whether the gradient was finite. If not, the step changes nothing.
        """
        norms = {name: torch.linalg.vector_norm(self._gradient[span]) for name, span in self._spans.items()}
        finite = torch.stack(list(norms.values())).sum().isfinite()
        self._gradient.nan_to_num_(0, 0, 0)
        self.state["skipped"] += ~finite
        count = self.state["count"].add_(1)
        # The first steps are short, while the second moment is still a guess.
        size = finite * rate * (count / 20).clamp(max=1)
        correction = (1 - (count * log(MEMORY)).exp()).sqrt() / (1 - (count * log(MOMENTUM)).exp())
        # A well-trained flow has less to gain from a step than to lose from its noise.
        ease = (1 + self._network.maturity / 400).rsqrt().clamp(min=0.02)
        for name, span in self._spans.items():
            gradient, change = self._gradient[span], self._change[span]
            mean, square, anchor = (self.state[key][span] for key in ("mean", "square", "anchor"))
            gradient.mul_((5 / norms[name]).clamp(max=1).nan_to_num(0) * finite)
            mean.lerp_(gradient, 1 - MOMENTUM)
            square.mul_(MEMORY).addcmul_(gradient, gradient, value=1 - MEMORY)
            step = size * PACES[name].gain
            torch.sub(anchor, self._weights[span], out=change).mul_(step * PACES[name].tether)
            step = step * correction * (ease if name in _FLOW else 1)
            change.addcdiv_(mean * step, square.sqrt().add_(1e-7), value=-1)
        return finite

    @torch.no_grad()
    def apply(self) -> None:
        self._weights.add_(self._change)
        self._network.maturity.add_(1)
