"""From a frame to every field, in stages: pure functions of tensors, with fixed shapes and no wait for the device."""

from collections.abc import Callable
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from .encoder import MULTIPLE
from .engines import Engine, once
from .glimpses import Crop, cut_glimpse
from .network import Network
from .notes import Digest, digest
from .outlook import compare, foresee
from .percept import Percept, follow
from .sight import see
from .things import look, recognise
from .tuning import Transport


class Arrival(NamedTuple):
    frame: Tensor  # H×W×3 uint8
    pace: Tensor  # The time since the last frame, in usual steps.
    differs: Tensor  # 0 for an exact copy of that frame.
    luck: Tensor  # Three numbers from 0 to 1, which place the glimpse.
    punctual: bool  # Whether the pace is 1.


def _picture(frame: Tensor) -> Tensor:
    """The border repeats up to the encoder's multiple."""
    picture = frame.permute(2, 0, 1)[None].to(torch.float32, memory_format=torch.contiguous_format).mul_(1 / 255)
    below, right = (-side % MULTIPLE for side in frame.shape[:2])
    return F.pad(picture, (0, right, 0, below), "replicate") if below or right else picture


def perceive(
    engine: Engine, network: Network, transport: Transport, last: Percept, arrival: Arrival, *beside: Callable[[], None]
) -> tuple[Percept, Digest, Crop]:
    """The tasks `beside` start with the longest stage."""
    infer, (frame, pace, differs, luck, punctual) = engine.infer, arrival
    picture = once(lambda: infer(_picture, frame))
    sight = once(lambda: infer(see, network, last.sight, picture(), pace, differs))
    looks = once(lambda: infer(look, network.appearance, network.meanings, picture()))
    misses = once(lambda: infer(compare, last.sight, last.outlook, picture(), None if punctual else pace))
    outlook = once(lambda: infer(foresee, network.predictor, sight(), misses()))
    things = once(lambda: infer(recognise, network.meanings, last.things, looks(), sight(), pace, transport))
    sequel = once(lambda: infer(follow, network.inertia, last.sequel, sight(), misses(), pace, differs))
    crop = once(lambda: infer(cut_glimpse, last, picture(), misses(), sequel().course.gap, pace, luck))
    summary = once(lambda: infer(digest, sight(), misses(), sequel().surprise, things()))
    engine.share([sight, *beside, misses, looks, outlook, things, sequel, crop, summary])
    return Percept(sight(), outlook(), sequel(), things()), summary(), crop()
