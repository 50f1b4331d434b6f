"""The learned network as an ONNX file, for frames of one size. docs/export.md lists its inputs and outputs."""

import json
import os
from copy import deepcopy
from pathlib import Path
from typing import Any

import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from onnxscript import opset20 as onnx
from torch import Tensor, nn

from .agent import Agent
from .catalogue import CATALOGUE, STRIDE
from .checkpoint import write_atomically
from .frames import SMALLEST
from .inference.stages import to_picture
from .inference.things import describe, describe_generally
from .models.confidence import expected_trust, gather_clues, shipped_confidence
from .models.readout import label_odds
from .ops import resize, unit
from .teaching.outlines import outline

INPUTS = ("frame", "previous")
OUTPUTS = ("flow", "confidence", "features", "parts", "affordance", "roles", "labels")


class _Exported(nn.Module):
    def __init__(self, agent: Agent) -> None:
        super().__init__()
        self.network, self.trunk = deepcopy(agent.network), deepcopy(agent.trunk)
        self.confidence = shipped_confidence(torch.device("cpu"))
        kinds = {click["label"] for click in agent.clicks if click["by"] != "instance"}  # An instance needs a past.
        self.shown = [index for index, label in enumerate(agent.labels) if index and label in kinds]

    def forward(self, frame: Tensor, previous: Tensor) -> tuple[Tensor, ...]:
        """Each frame is encoded by itself, so that a runtime can leave out `previous` with the flow."""
        network, now, before = self.network, to_picture(frame), to_picture(previous)
        motion = network.velocities(network.encoder(now), network.encoder(before))
        trust = expected_trust(self.confidence(gather_clues(before, now, motion.fine.flow, motion.groups[1:])))
        fields = motion.fine.flow, trust, *self._looks(now)
        return tuple(_as_published(name, field, frame) for name, field in zip(OUTPUTS, fields, strict=True))

    def _looks(self, picture: Tensor) -> list[Tensor]:
        network, grid = self.network, (picture.shape[-2] // STRIDE, picture.shape[-1] // STRIDE)
        thumbnail = describe(network.appearance, picture).thumbnail
        general = None if self.trunk is None else describe_generally(self.trunk, picture).features
        features = network.features(thumbnail, general)
        meaning = network.meanings(features, network.hints(thumbnail, general))
        shares = (resize(x, grid).clamp(0, 1) for x in (meaning.parts, meaning.affordance, meaning.roles))
        labels = torch.zeros_like(picture[:, :1], dtype=torch.uint8)
        if self.shown:
            odds = label_odds(
                network.read_out[0][[index - 1 for index in self.shown]], features, meaning.roles, general
            )
            labels = labels.new_tensor([0, *self.shown])[outline(odds, picture, thumbnail).long()][None, None]
        return [unit(resize(features, grid)), *shares, labels]


def _as_published(name: str, field: Tensor, frame: Tensor) -> Tensor:
    shape = CATALOGUE[name].shape(*frame.shape[:2])
    return field[0, :, : shape[0], : shape[1]].permute(1, 2, 0).reshape(shape)


def _copysign(size: Any, sign: Any) -> Any:
    return onnx.Mul(onnx.Abs(size), onnx.Sign(sign))


def _median(values: Any, dim: int, keepdim: bool) -> Any:
    """The lower of two middle values, as PyTorch's."""
    assert keepdim
    count: Any = [(values.shape[dim] + 1) // 2]  # The operators take lists for constant tensors.
    last: Any = [count[0] - 1]
    return [onnx.Gather(x, last, axis=dim) for x in onnx.TopK(values, count, axis=dim, largest=0)]


def export_onnx(agent: Agent, path: str | os.PathLike[str], size: tuple[int, int] = (320, 240)) -> None:
    """`size` is the width and height of the frames that the file will take."""
    width, height = size
    if min(size) < SMALLEST:
        raise ValueError(f"expected a size of at least {SMALLEST}×{SMALLEST}, got {width}×{height}")
    frames = tuple(torch.zeros(height, width, 3, dtype=torch.uint8) for _ in INPUTS)
    model = _Exported(agent).cpu().eval().requires_grad_(False)
    with torch.no_grad():
        model(*frames)  # Fills the caches of constants, which must not be left holding the tracer's stand-ins.
        program = torch.onnx.export(
            model,
            frames,
            input_names=INPUTS,
            output_names=OUTPUTS,
            opset_version=onnx.version,
            verbose=False,
            optimize=False,  # It takes a minute, and runtimes do the same on loading.
            custom_translation_table={torch.ops.aten.copysign.Tensor: _copysign, torch.ops.aten.median.dim: _median},
        )
    assert program is not None
    ClearMetadataAndDocStringPass()(program.model)  # Each node's stack trace, with this machine's paths.
    program.model.metadata_props["labels"] = json.dumps(agent.labels)
    write_atomically(Path(path), program.model_proto.SerializeToString())
