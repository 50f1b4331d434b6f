"""How far a flow can be trusted. It reads only pictures and velocities, so one fixed network serves every agent."""

from functools import cache
from importlib.resources import files

import safetensors.torch
import torch
from torch import Tensor, nn

from ..ops import blur, enlarge, in_frame, length, repeat, shrink, splat, warp
from ..ops.conjugation import certainty, normal_equations
from .encoder import to_tone
from .layers import Head, Trunk

WEIGHTS_FILE = "confidence.safetensors"
HIDDEN_COST = 2.0  # Pixels, added to the error of a point that the earlier frame did not show: it is only a guess.

_CLUES, _WIDTH = 16, 16
_FINEST = 0.01  # Of tone, or pixels. Smaller differences are rounding, which a logarithm would magnify.


def _around(field: Tensor, radius: int) -> Tensor:
    return blur(field, radius) / blur(torch.ones_like(field[:, :1]), radius)


def gather_clues(before: Tensor, now: Tensor, flow: Tensor, guesses: list[Tensor]) -> Tensor:
    """On the stride-4 grid. `guesses` are the velocities at strides 8 and 16, in their own cells."""
    before, now, travel = to_tone(before), to_tone(now), shrink(flow, 4)
    aligned = warp(before, flow)
    residual, equations = now - aligned, normal_equations(now, aligned, 4)
    mismatch = shrink(length(residual), 4)
    sizes = [
        mismatch,
        mismatch.log().mean((2, 3), keepdim=True).exp().expand_as(mismatch),  # The noise.
        length(shrink(residual, 4)),
        shrink(length(residual - repeat(shrink(residual, 4), 4)), 4),  # Without a change of light.
        shrink(length(now - before), 4),
        (equations[:, :1] + equations[:, 2:3]).sqrt(),
        certainty(_around(equations, 1)),
        length(travel),
        shrink(length(flow - repeat(travel, 4)), 4),
        *(length(travel - _around(travel, radius)) for radius in (1, 3, 8)),
        *(
            length(travel - enlarge(guess * stride, stride // 4))
            for guess, stride in zip(guesses, (8, 16), strict=True)
        ),
    ]
    claims = warp(splat(torch.ones_like(mismatch), travel / -4), travel / 4)  # Cells that came from the same place.
    return torch.cat(
        [(torch.cat(sizes, 1) + _FINEST).log() / 2 + 1, claims.clamp(max=3) - 1, 1 - in_frame(travel / 4)], 1
    )


class Confidence(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.trunk, self.head = Trunk((_CLUES,), _WIDTH, (1, 2, 4, 8, 1)), Head(_WIDTH, 1, gain=0.1)

    def forward(self, clues: Tensor) -> Tensor:
        """The logarithm of each cell's expected end-point error, in pixels."""
        return self.head(self.trunk(clues))


@cache
def shipped_confidence(device: torch.device) -> Confidence:
    with torch.random.fork_rng(devices=[]):
        network = Confidence().requires_grad_(False)
    network.load_state_dict(safetensors.torch.load(files("ownflow.agent").joinpath(WEIGHTS_FILE).read_bytes()))
    return network.to(device)


def expected_trust(log_error: Tensor) -> Tensor:
    """1 / (1 + the expected error)."""
    return torch.sigmoid(-log_error)


def confidence(before: Tensor, now: Tensor, flow: Tensor, guesses: list[Tensor]) -> Tensor:
    return expected_trust(shipped_confidence(flow.device)(gather_clues(before, now, flow, guesses)))
