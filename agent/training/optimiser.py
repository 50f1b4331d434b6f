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
from ..runtime.trees import add_each, copy_each
from .schedule import PARAMETER_GROUPS, Turn, annealing, least_averaging_share, mature_tether, warm_up

BETA1, BETA2 = 0.9, 0.995  # Adam's: the moments cover about 10 and 200 steps.
LONGEST_GRADIENT = 5  # Each module's norm. One odd crop must not swamp the moments.


class StepSettings(NamedTuple):
    """What varies from one step to the next."""

    rate: Tensor
    motion_share: Tensor  # Of the rate, for the groups that need motion.
    turn: Turn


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
            # Integers, since float32 stops counting at 2²⁴, which is six days at 30 steps a second.
            "count": torch.zeros_like(published.maturity),
            "skipped": torch.zeros_like(published.maturity),
        }

    def differentiate(self, loss: Tensor, *, accumulate: bool) -> None:
        """Each gradient waits until its module's next step. It joins one that is waiting, or else replaces it."""
        found = torch.autograd.grad(loss, self._parameters, allow_unused=True)
        if used := [k for k, gradient in enumerate(found) if gradient is not None]:
            (add_each if accumulate else copy_each)([self._gradients[k] for k in used], [found[k] for k in used])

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
        rate, motion_share, groups = settings.rate, settings.motion_share, settings.turn.groups()
        vectors = self._weights, self._gradient, self.state["mean"], self.state["square"], self.state["anchor"]
        modules = {name: parts for name, parts in self._by_module(*vectors) if name in groups}
        norms = torch.stack([torch.linalg.vector_norm(parts[1]) for parts in modules.values()])
        finite = norms.isfinite().all()
        clips = dict(zip(modules, (LONGEST_GRADIENT / norms).clamp(max=1).nan_to_num() * finite, strict=True))
        self.state["skipped"] += ~finite
        count, maturity = self.state["count"].add_(1), self._published.maturity
        size = finite * rate * warm_up(count)
        correction = (1 - (count * log(BETA2)).exp()).sqrt() / (1 - (count * log(BETA1)).exp())
        annealed, tether = annealing(maturity), mature_tether((maturity - count).clamp(min=0))
        for name, (weights, gradient, mean, square, anchor) in modules.items():
            group = groups[name]
            length = size * motion_share if group.needs_motion else size
            gradient.mul_(clips[name]).nan_to_num_(0, 0, 0)
            mean.lerp_(gradient, 1 - BETA1)
            square.mul_(BETA2).addcmul_(gradient, gradient, value=1 - BETA2)
            direction = torch.add(square, 1e-14, out=gradient).rsqrt_().mul_(mean).mul_(correction)
            if group.whitens:
                self._whiten_convolutions(name, direction, mean)
            pull = length * (group.gain * group.tether)
            weights.lerp_(anchor, pull.addcmul(size, tether) if group.anneals else pull)
            weights.addcmul_(direction, length * annealed if group.anneals else length, value=-group.gain)
            gradient.zero_()
        return finite

    @torch.no_grad()
    def publish(self) -> None:
        """Moves the average."""
        least = least_averaging_share(self._published.maturity.add_(1))
        for name, (average, weights) in self._by_module(self._average, self._weights):
            average.lerp_(weights, least.clamp(min=1 / PARAMETER_GROUPS[name].span))
