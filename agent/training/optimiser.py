"""Adam on a student network, whose running average is the network that publishes the fields.

A step learns from a few small crops, so it is noisy. The average keeps the trend and drops the noise. Each
network's weights are views of one flat vector, which makes a step a few large operations.
"""

from collections.abc import Iterator
from math import log
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ..models.network import Network

MOMENTUM, MEMORY = 0.9, 0.995
_YOUNG_GAIN = 2.5
_LEASH = (
    2.5  # A further tether on a flow that started well trained. Augmentations' small biases would add up without it.
)


class ParameterGroup(NamedTuple):
    gain: float  # On the learning rate.
    tether: float  # The pull back to the first weights, per unit of rate. It bounds drift and keeps plasticity.
    span: float  # The steps that the average covers.
    eases: bool = False  # A well-trained flow has little to gain from long steps, so they shorten with maturity.
    dozes: bool = False  # Whether its steps shorten while nothing moves, which would wear its skill away.
    whitens: bool = False  # Whether its convolutions take whitened steps, which learn about twice as fast.


class StepSettings(NamedTuple):
    """What varies from one step to the next."""

    rate: Tensor
    alertness: Tensor  # Scales the steps of the modules that doze.
    young: bool  # Whether the flow's step is long and whitened instead.
    things: bool  # If not, the modules that know things are left for a later step.


PARAMETER_GROUPS = {
    "encoder": ParameterGroup(2, 0.05, 100, eases=True, dozes=True),
    "velocities": ParameterGroup(0.4, 0.25, 100, eases=True, dozes=True),
    "inertia": ParameterGroup(10, 0.3, 50),
    "predictor": ParameterGroup(1.2, 0.2, 70, dozes=True),
    "appearance": ParameterGroup(0.8, 0.05, 20, whitens=True),
    "meanings": ParameterGroup(3, 0.02, 20),
    "read_out": ParameterGroup(2, 0, 20),
}
_THINGS = ("appearance", "meanings", "read_out")


def whiten(matrices: list[Tensor]) -> list[Tensor]:
    """Wide matrices of one height, each with its singular values brought near one another (Muon; Jordan et al., 2024).

    The Newton-Schulz iteration runs on the small Gram matrices. The results' entries are about the size of Adam's.
    """
    gram = torch.stack([matrix @ matrix.T for matrix in matrices])
    norms = gram.diagonal(0, 1, 2).sum(1)[:, None, None] + 1e-18
    gram, identity = gram / norms, torch.eye(gram.shape[1], device=gram.device)
    total = identity * norms.rsqrt()
    for remaining in reversed(range(4)):
        factor = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315).add_(identity, alpha=3.4445)
        total, gram = factor.bmm(total), factor.bmm(gram).bmm(factor) if remaining else gram
    return [(left * (0.2 * matrix.shape[1] ** 0.5)) @ matrix for left, matrix in zip(total, matrices, strict=True)]


def _trained(network: Network, *names: str) -> list[nn.Parameter]:
    return [p for name in names for p in network.get_submodule(name).parameters() if p.requires_grad]


def _flat(parameters: list[nn.Parameter]) -> tuple[Tensor, list[Tensor]]:
    """A vector of zeros, and a view of it laid out like each parameter."""
    flat = parameters[0].new_zeros(sum(p.numel() for p in parameters))
    pieces = flat.split([p.numel() for p in parameters])
    return flat, [piece.as_strided(p.shape, p.stride()) for piece, p in zip(pieces, parameters, strict=True)]


def _flatten(parameters: list[nn.Parameter]) -> Tensor:
    flat, views = _flat(parameters)
    for parameter, view in zip(parameters, views, strict=True):
        parameter.data = view.copy_(parameter.data)
    return flat


class Optimiser:
    def __init__(self, student: Network, published: Network) -> None:
        self._published, self._parameters = published, _trained(student, *PARAMETER_GROUPS)
        self._weights, self._average = _flatten(self._parameters), _flatten(_trained(published, *PARAMETER_GROUPS))
        self._gradient, self._gradients = _flat(self._parameters)
        self._shapes = {name: [p.shape for p in _trained(student, name)] for name in PARAMETER_GROUPS}
        self.state = {
            "mean": torch.zeros_like(self._weights),
            "square": torch.zeros_like(self._weights),
            "anchor": self._weights.clone(),
            "count": self._weights.new_zeros(()),
            "skipped": self._weights.new_zeros(()),
        }

    def differentiate(self, loss: Tensor) -> None:
        """Each gradient waits until its module's next step."""
        found = torch.autograd.grad(loss, self._parameters, allow_unused=True)
        used = [k for k, gradient in enumerate(found) if gradient is not None]
        torch._foreach_copy_([self._gradients[k] for k in used], [found[k] for k in used])

    def _by_module(self, *vectors: Tensor) -> Iterator[tuple[str, tuple[Tensor, ...]]]:
        sizes = [sum(shape.numel() for shape in shapes) for shapes in self._shapes.values()]
        return zip(PARAMETER_GROUPS, zip(*(vector.split(sizes) for vector in vectors), strict=True), strict=True)

    def _whiten_convolutions(self, name: str, direction: Tensor, mean: Tensor) -> None:
        shapes = self._shapes[name]
        targets, sources = (vector.split([shape.numel() for shape in shapes]) for vector in (direction, mean))
        for height in {shape[0] for shape in shapes if len(shape) == 4}:
            alike = [k for k, shape in enumerate(shapes) if len(shape) == 4 and shape[0] == height]
            for k, matrix in zip(alike, whiten([sources[k].view(height, -1) for k in alike]), strict=True):
                targets[k].copy_(matrix.flatten())

    @torch.no_grad()
    def step(self, settings: StepSettings) -> Tensor:
        """Moves the student, unless the gradient is not finite. Returns whether it was."""
        rate, alertness, young, things = settings
        vectors = self._weights, self._gradient, self.state["mean"], self.state["square"], self.state["anchor"]
        modules = {name: parts for name, parts in self._by_module(*vectors) if things or name not in _THINGS}
        norms = torch.stack([torch.linalg.vector_norm(parts[1]) for parts in modules.values()])
        finite = norms.isfinite().all()
        clips = dict(zip(modules, (5 / norms).clamp(max=1).nan_to_num() * finite, strict=True))
        self.state["skipped"] += ~finite
        count = self.state["count"].add_(1)
        size = finite * rate * (count / 20).clamp(max=1)  # Short at first, while the second moment is a guess.
        correction = (1 - (count * log(MEMORY)).exp()).sqrt() / (1 - (count * log(MOMENTUM)).exp())
        ease = (1 + self._published.maturity / 1000).rsqrt().clamp(min=0.015)
        born = (self._published.maturity - count).clamp(min=0)  # How mature the first weights were.
        leash = _LEASH * born / (born + 1e6)
        for name, (weights, gradient, mean, square, anchor) in modules.items():
            group, length = PARAMETER_GROUPS[name], size
            if young and group.eases:
                group = group._replace(gain=_YOUNG_GAIN, tether=0.03, whitens=True)
            elif group.dozes:
                length = size * alertness
            gradient.mul_(clips[name]).nan_to_num_(0, 0, 0)
            mean.lerp_(gradient, 1 - MOMENTUM)
            square.mul_(MEMORY).addcmul_(gradient, gradient, value=1 - MEMORY)
            direction = torch.add(square, 1e-14, out=gradient).rsqrt_().mul_(mean).mul_(correction)
            if group.whitens:
                self._whiten_convolutions(name, direction, mean)
            pull = length * (group.gain * group.tether)
            weights.lerp_(anchor, pull.addcmul(size, leash) if group.eases else pull)
            weights.addcmul_(direction, length * ease if group.eases else length, value=-group.gain)
            gradient.zero_()
        return finite

    @torch.no_grad()
    def publish(self) -> None:
        """Moves the average. A young network's covers fewer steps, since it is still improving fast."""
        youth = 1 / (1 + self._published.maturity.add_(1) / 10)
        for name, (average, weights) in self._by_module(self._average, self._weights):
            average.lerp_(weights, youth.clamp(min=1 / PARAMETER_GROUPS[name].span))
