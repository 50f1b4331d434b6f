"""SOAP (Vyas et al., 2024): Adam in the eigenbasis of each layer's gradient covariances."""

from collections.abc import Iterable

import torch
from torch import Tensor

MOMENTUM, MEMORY, DECAY, CLIP = 0.93, 0.99, 0.01, 2.0


class _Layer:
    def __init__(self, parameter: Tensor) -> None:
        self.mean = parameter.new_zeros(len(parameter), parameter[0].numel())
        self.square = torch.zeros_like(self.mean)
        self.covariances = [parameter.new_zeros(n, n) for n in self.mean.shape]
        self.bases = [torch.eye(n, device=parameter.device) for n in self.mean.shape]

    def direction(self, gradient: Tensor) -> Tensor:
        (left, right), matrix = self.bases, gradient.reshape(self.mean.shape)
        self.covariances[0].addmm_(matrix, matrix.T, beta=MEMORY)
        self.covariances[1].addmm_(matrix.T, matrix, beta=MEMORY)
        turned = left.T @ matrix @ right
        self.mean.lerp_(turned, 1 - MOMENTUM)
        self.square.lerp_(turned * turned, 1 - MEMORY)
        return (left @ (self.mean * (self.square + 1e-20).rsqrt()) @ right.T).view(gradient.shape)

    def turn(self) -> None:
        changes = []
        for covariance, basis in zip(self.covariances, self.bases, strict=True):
            image = covariance @ basis / (covariance.trace() + 1e-30) + 1e-7 * basis
            turned = torch.linalg.qr(image[:, (basis * image).sum(0).argsort(descending=True)]).Q
            changes.append(turned.T @ basis)
            basis.copy_(turned)
        left, right = changes
        self.mean.copy_(left @ self.mean @ right.T)
        self.square.copy_(left.square() @ self.square @ right.square().T)


class Soap:
    """Its state changes in place, so that a step can be replayed."""

    def __init__(self, parameters: Iterable[Tensor]) -> None:
        self._parameters = list(parameters)
        self._layers, self._steps = [_Layer(p) for p in self._parameters], self._parameters[0].new_zeros(())

    def step(self, loss: Tensor, rate: Tensor) -> None:
        gradients = torch.autograd.grad(loss, self._parameters)
        with torch.no_grad():
            clip, steps = (CLIP / torch.nn.utils.get_total_norm(gradients)).clamp(max=1), self._steps.add_(1)
            kept, length = 1 - rate * DECAY, rate * (1 - MEMORY**steps).sqrt() / (1 - MOMENTUM**steps)
            for parameter, layer, gradient in zip(self._parameters, self._layers, gradients, strict=True):
                parameter.mul_(kept).addcmul_(layer.direction((gradient * clip).nan_to_num_()), length, value=-1)

    def turn(self) -> None:
        """One power iteration towards the current eigenbases, taking both moments along."""
        for layer in self._layers:
            layer.turn()
