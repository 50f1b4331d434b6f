"""All the weights, and the configuration that a checkpoint stores with them."""

from copy import deepcopy
from importlib.resources import files
from typing import Any, NamedTuple, Self

import safetensors.torch
import torch
from torch import Tensor, nn

from ..catalogue import FEATURES, GROUP_CHANNELS, PARTS, ROLES
from ..ops import shrink
from . import appearance, encoder, predictor, velocity
from .general import GENERAL, Blend, blended
from .hints import HINTS, Hints
from .inertia import Inertia
from .readout import ROW

MAX_LABELS = 32

CONFIGURATION: dict[str, Any] = {
    "design": 3,
    "encoder": list(encoder.WIDTHS),
    "groups": list(GROUP_CHANNELS),
    "velocities": list(velocity.HIDDEN),
    "predictor": predictor.WIDTH,
    "appearance": list(appearance.WIDTHS),
    "features": FEATURES,
    "parts": PARTS,
    "roles": len(ROLES),
    "labels": MAX_LABELS,
    "general": GENERAL,
    "hints": HINTS,
}


class NetworkOutput(NamedTuple):
    """N×C×H×W, in the catalogue's strides and units."""

    flow: Tensor
    groups: list[Tensor]  # `features.1` to `features.3`
    features: Tensor
    parts: Tensor
    affordance: Tensor
    roles: Tensor


class Network(nn.Module):
    maturity: Tensor

    def __init__(self, seed: int = 0) -> None:
        super().__init__()
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.encoder = encoder.Encoder()
            self.velocities = velocity.Velocities()
            self.inertia = Inertia()
            self.predictor = predictor.Predictor()
            self.appearance = appearance.Appearance()
            self.meanings = appearance.Meanings()
        self.read_out = nn.ParameterList([torch.zeros(MAX_LABELS, sum(ROW))])  # Row k − 1 reads label k out.
        self.blend, self.hints = Blend(), Hints()
        self.register_buffer("maturity", torch.tensor(0))  # Live steps' worth of training that the flow has had.
        self.to(memory_format=torch.channels_last)

    def forward(self, before: Tensor, now: Tensor, general: Tensor | None = None) -> NetworkOutput:
        """What two N×3×H×W pictures, RGB from 0 to 1, say without a longer past. H and W are multiples of 16.

        `general` is the trunk's view of `now`, from `general.on_grid`.
        """
        if before.shape != now.shape or now.shape[-2] % encoder.MULTIPLE or now.shape[-1] % encoder.MULTIPLE:
            sizes = f"{tuple(before.shape)} and {tuple(now.shape)}"
            raise ValueError(f"expected pictures of one size, in multiples of {encoder.MULTIPLE}, got {sizes}")
        earlier, later = self.encoder(torch.cat([before, now])).halves()
        thumbnail = shrink(now, 2)
        features = self.features(thumbnail, general)
        parts, _, affordance, roles = self.meanings(features, self.hints(thumbnail, general))
        return NetworkOutput(
            self.velocities(later, earlier).fine.flow, later.groups, features, parts, affordance, roles
        )

    def features(self, thumbnail: Tensor, general: Tensor | None) -> Tensor:
        own = self.appearance(thumbnail)
        return own if general is None else blended(own, self.blend(general))

    def load_start_weights(self) -> None:
        stored = files("ownflow.agent").joinpath("start.safetensors").read_bytes()
        self.load_state_dict(self.state_dict() | safetensors.torch.load(stored))


class Networks(NamedTuple):
    published: Network  # Computes the fields. It is the student's running average.
    student: Network

    @classmethod
    def starting_from(cls, network: Network) -> Self:
        # The live step leaves these nine weights alone: their gradient would cost a tenth of the update.
        network.encoder.detail.requires_grad_(False)
        return cls(network, deepcopy(network))
