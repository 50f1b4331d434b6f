"""SOAP (Vyas et al., 2024): Adam in the eigenbasis of each layer's gradient covariances."""

from collections.abc import Iterable

import torch
from torch import Tensor

MOMENTUM, MEMORY, REFRESH = 0.93, 0.99, 40


class _Layer:
    def __init__(self, parameter: Tensor) -> None:
        self.parameter = parameter
        self.mean = torch.zeros(len(parameter), parameter[0].numel())
        self.square = torch.zeros_like(self.mean)
        self.covariances = [torch.zeros(n, n) for n in self.mean.shape]
        self.bases = [torch.eye(n) for n in self.mean.shape]

    def direction(self, step: int) -> Tensor:
        assert self.parameter.grad is not None
        gradient = self.parameter.grad.reshape(self.mean.shape)
        self.covariances[0].addmm_(gradient, gradient.T, beta=MEMORY)
        self.covariances[1].addmm_(gradient.T, gradient, beta=MEMORY)
        if step % REFRESH == 0 or step in (3, 10, 20):
            self._turn()
        left, right = self.bases
        turned = left.T @ gradient @ right
        self.mean.lerp_(turned, 1 - MOMENTUM)
        self.square.lerp_(turned * turned, 1 - MEMORY)
        scaled = self.mean / (1 - MOMENTUM**step) / ((self.square / (1 - MEMORY**step)).sqrt() + 1e-10)
        return (left @ scaled @ right.T).view(self.parameter.shape)

    def _turn(self) -> None:
        """One power iteration towards the current eigenbases, taking both moments along."""
        changes = []
        for side, (covariance, basis) in enumerate(zip(self.covariances, self.bases, strict=True)):
            image = covariance @ basis / (covariance.trace() + 1e-30) + 1e-7 * basis
            self.bases[side] = torch.linalg.qr(image[:, (basis * image).sum(0).argsort(descending=True)]).Q
            changes.append(self.bases[side].T @ basis)
        left, right = changes
        self.mean = left @ self.mean @ right.T
        self.square = left.square() @ self.square @ right.square().T


class Soap:
    def __init__(self, parameters: Iterable[Tensor], decay: float = 0.01) -> None:
        self.layers = [_Layer(p) for p in parameters]
        self.decay, self.steps = decay, 0

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """Clips the gradients, applies them and clears them."""
        self.steps += 1
        torch.nn.utils.clip_grad_norm_([layer.parameter for layer in self.layers], 2.0, error_if_nonfinite=True)
        for layer in self.layers:
            layer.parameter.mul_(1 - rate * self.decay).sub_(layer.direction(self.steps), alpha=rate)
            layer.parameter.grad = None
