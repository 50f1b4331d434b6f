"""From a frame to every field. A pure function of tensors, with no host synchronisation and fixed shapes."""

from typing import NamedTuple

import torch
from torch import Tensor

from .network import Network
from .operators import blur, length
from .predictor import PLAN, render
from .sight import Sight, blank_sight, see
from .surprise import surprise
from .things import Things, blank_things, recognise
from .tuning import Transport


class Outlook(NamedTuple):
    plan: Tensor
    forecast: Tensor
    surprise: Tensor
    usual: Tensor


class Percept(NamedTuple):
    """Everything known of one frame, which is also all that the next one needs."""

    sight: Sight
    outlook: Outlook
    things: Things
    summary: Tensor  # SUMMARY, for the host to read in one copy.


SUMMARY = ("age", "miss", "copy_miss", "surprise", "feature_rank", "camera_speed")


def blank(height: int, width: int, device: torch.device) -> Percept:
    """What comes before the first frame of this padded size."""
    sight = blank_sight(height, width, device)
    pair = sight.velocity
    outlook = Outlook(pair.new_zeros(1, PLAN, *pair.shape[2:]), sight.before, torch.zeros_like(pair[:, :1]), pair)
    return Percept(sight, outlook, blank_things(height, width, device), pair.new_zeros(len(SUMMARY)))


def _foresee(network: Network, last: Outlook, sight: Sight, pace: Tensor) -> Outlook:
    plan = network.predictor(sight.evidence, sight.encoding.groups[0])
    news = surprise(sight.misses[:, :1], last.usual, sight.velocity * (pace / 4), sight.age)
    return Outlook(plan, render(sight.pictures, plan).clamp_(0, 1), *news)


def feature_rank(features: Tensor) -> Tensor:
    """How many directions the features use: (Σλ)² / Σλ² over the eigenvalues of their second moments."""
    cells = features[0, :, ::2, ::2].flatten(1)
    moments = (cells @ (cells.T / cells.shape[1])).float()
    return moments.diagonal().sum().square() / (moments.square().sum() + 1e-12)


@torch.inference_mode()
def perceive(
    network: Network, transport: Transport, last: Percept, frame: Tensor, pace: Tensor, differs: Tensor
) -> Percept:
    """`frame` is H×W×3 uint8, padded to the encoder's multiple."""
    picture = frame.permute(2, 0, 1)[None].to(torch.float32, memory_format=torch.contiguous_format).mul_(1 / 255)
    sight = see(network, last.sight, last.outlook.forecast, picture, pace, differs)
    outlook = _foresee(network, last.outlook, sight, pace)
    things = recognise(network, last.things, sight, pace, transport)
    summary = [
        sight.age,
        *(sight.misses.mean((0, 2, 3)) / 3),
        blur(outlook.surprise, 2).amax(),
        feature_rank(things.features),
        length(sight.camera).mean() * (things.drift.shape[-1] / sight.camera.shape[-1]),
    ]
    # The encoder's activations are large, and no later step reads them.
    sight = sight._replace(encoding=sight.encoding._replace(context=[]))
    return Percept(sight, outlook, things, torch.stack(summary))
