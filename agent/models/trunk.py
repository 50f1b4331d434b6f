"""The frozen trunk: MobileNetV3-Large up to stride 16, whose general features lie under the learned ones.

It reads timm's weights without timm, whose import would double the time to the first frame. Batch norms are folded
into the convolutions.
"""

from collections.abc import Callable, Mapping

import safetensors.torch
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..pretrained import TRUNK, Folder, ModelMissing, locate

CHANNELS = (24, 40, 112)  # At strides 4, 8 and 16.
_BLOCKS = (1, 2, 3, 4, 2)  # In each stage.
_HALVING, _READ, _FIRST_SWISH = (1, 2, 3), (1, 2, 4), 3  # Stages.
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def standardise(picture: Tensor) -> Tensor:
    """RGB from 0 to 1 as ImageNet models expect it."""
    return torch.stack([(x - mean) / sd for x, mean, sd in zip(picture.unbind(1), _MEAN, _DEVIATION, strict=True)], 1)


def _conv(weight: Tensor, bias: Tensor, stride: int = 1) -> nn.Conv2d:
    outputs, inputs, side, _ = weight.shape
    groups = outputs if inputs == 1 else 1
    with torch.random.fork_rng(devices=[]):
        conv = nn.Conv2d(inputs * groups, outputs, side, stride, side // 2, groups=groups)
    conv.weight, conv.bias = (nn.Parameter(x, requires_grad=False) for x in (weight, bias))
    return conv


def _folded(weights: Mapping[str, Tensor], conv: str, norm: str, stride: int = 1) -> nn.Conv2d:
    gain = weights[f"{norm}.weight"] * (weights[f"{norm}.running_var"] + 1e-5).rsqrt()
    bias = weights[f"{norm}.bias"] - gain * weights[f"{norm}.running_mean"]
    return _conv(weights[f"{conv}.weight"] * gain[:, None, None, None], bias, stride)


class _Block(nn.Module):
    """An inverted residual: widen, filter each channel, gate, narrow."""

    def __init__(self, weights: Mapping[str, Tensor], stride: int, activation: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        names = [name for name in ("conv_pw", "conv_dw", "conv_pwl") if "conv_pwl.weight" in weights]
        *layers, self.narrow = (
            _folded(weights, name, f"bn{k}", stride if name == "conv_dw" else 1)
            for k, name in enumerate(names or ["conv_dw", "conv_pw"], 1)
        )
        self.layers, self.activation = nn.ModuleList(layers), activation
        gate = [name for name in ("se.conv_reduce", "se.conv_expand") if f"{name}.weight" in weights]
        self.gate = nn.ModuleList(_conv(weights[f"{name}.weight"], weights[f"{name}.bias"]) for name in gate)

    def forward(self, field: Tensor) -> Tensor:
        hidden = field
        for layer in self.layers:
            hidden = self.activation(layer(hidden))
        if self.gate:
            hidden = hidden.mul_(F.hardsigmoid(self.gate[1](self.gate[0](hidden.mean((2, 3), True)).relu_())))
        hidden = self.narrow(hidden)
        return hidden.add_(field) if hidden.shape == field.shape else hidden


def _hardswish(field: Tensor) -> Tensor:
    return F.hardswish(field, inplace=True)


class PretrainedTrunk(nn.Module):
    def __init__(self, weights: Mapping[str, Tensor]) -> None:
        super().__init__()
        self.stem, self.stages = _folded(weights, "conv_stem", "bn1", 2), nn.ModuleList()
        for stage, count in enumerate(_BLOCKS):
            blocks = []
            for k in range(count):
                prefix = f"blocks.{stage}.{k}."
                own = {name.removeprefix(prefix): value for name, value in weights.items() if name.startswith(prefix)}
                stride = 2 if k == 0 and stage in _HALVING else 1
                blocks.append(_Block(own, stride, _hardswish if stage >= _FIRST_SWISH else torch.relu_))
            self.stages.append(nn.Sequential(*blocks))
        self.to(memory_format=torch.channels_last)

    def forward(self, picture: Tensor) -> list[Tensor]:
        """The maps at strides 4, 8 and 16 of N×3×H×W RGB from 0 to 1. Cell (i, j) is centred on pixel (i·s, j·s)."""
        hidden, maps = _hardswish(self.stem(standardise(picture).contiguous(memory_format=torch.channels_last))), []
        for k, stage in enumerate(self.stages):
            hidden = stage(hidden)
            if k in _READ:
                maps.append(hidden)
        return maps


def load_trunk(folder: Folder) -> PretrainedTrunk:
    """Raises `ModelMissing` if it cannot be had."""
    path = locate(TRUNK, folder) / TRUNK.files[0]
    try:
        return PretrainedTrunk(safetensors.torch.load_file(path))
    except (OSError, KeyError, safetensors.SafetensorError) as error:
        raise ModelMissing.of(TRUNK, f"{path} cannot be read") from error
