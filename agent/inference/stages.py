"""From a frame to every field, in stages: pure functions of tensors, with fixed shapes and no wait for the device."""

from collections.abc import Callable
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ..models.encoder import MULTIPLE
from ..models.network import Network
from ..models.trunk import PretrainedTrunk
from ..runtime.engines import Engine, once
from .cropping import DeviceCrop, cut_crop
from .digest import Digest, make_digest
from .motion import estimate_motion
from .prediction import compare, predict
from .state import FrameState, follow
from .things import describe, describe_generally, recognise


class FrameInput(NamedTuple):
    frame: Tensor  # H×W×3 uint8
    interval: Tensor  # The time since the last frame, in usual steps.
    differs: Tensor  # 0 for an exact copy of that frame.
    draws: Tensor  # Three numbers from 0 to 1, which place the crop.
    punctual: bool  # Whether the interval is 1.


def to_picture(frame: Tensor) -> Tensor:
    """The border repeats up to the encoder's multiple."""
    picture = frame.permute(2, 0, 1)[None].to(torch.float32, memory_format=torch.contiguous_format).mul_(1 / 255)
    below, right = (-side % MULTIPLE for side in frame.shape[:2])
    return F.pad(picture, (0, right, 0, below), "replicate") if below or right else picture


def infer_frame(
    engine: Engine,
    network: Network,
    trunk: PretrainedTrunk | None,
    last: FrameState,
    frame_input: FrameInput,
    *beside: Callable[[], None],
) -> tuple[FrameState, Digest, DeviceCrop]:
    """The tasks `beside` start with the longest stage. Without a `trunk`, its last features are carried on."""
    infer, (frame, interval, differs, draws, punctual) = engine.infer, frame_input
    picture = once(lambda: infer(to_picture, frame))
    motion = once(lambda: infer(estimate_motion, network, last.motion, picture(), interval, differs))
    looks = once(lambda: infer(describe, network.appearance, picture()))
    fresh = once(lambda: None if trunk is None else infer(describe_generally, trunk, picture()))
    misses = once(lambda: infer(compare, last.motion, last.prediction, picture(), None if punctual else interval))
    prediction = once(lambda: infer(predict, network.predictor, motion(), misses()))
    things = once(lambda: infer(recognise, network, last.things, looks(), fresh(), motion(), interval))
    temporal = once(lambda: infer(follow, network.inertia, last.temporal, motion(), misses(), interval, differs))
    crop = once(lambda: infer(cut_crop, last, picture(), misses(), temporal().trajectory.gap, interval, draws))
    summary = once(lambda: infer(make_digest, motion(), misses(), temporal().surprise, things()))
    engine.share([motion, *beside, fresh, misses, looks, prediction, things, temporal, crop, summary])
    return FrameState(motion(), prediction(), temporal(), things()), summary(), crop()
