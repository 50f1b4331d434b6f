"""Motion, from a new picture and the last step's."""

from typing import NamedTuple

import torch
from torch import Tensor

from ..catalogue import GROUP_STRIDES
from ..models.confidence import confidence
from ..models.encoder import Encoding, blank_encoding
from ..models.network import Network
from ..models.predictor import Pictures, update_backdrop
from ..ops import in_frame, length, shrink, warp, weighted_mean
from ..ops.affine import affine_field

# What makes a scene cut.
_UNEXPLAINED = 0.12, 0.05  # A cell's error after alignment: this share of the brightness, and this much noise.
_MOSTLY = 0.55  # The share of such cells. Something that passes close to the lens covers fewer.
_LIGHT_JUMP = 0.7  # The logarithm of the change in brightness: about double, which exposure control never makes.


class MotionState(NamedTuple):
    """Velocities are in pixels per usual step, on the stride-4 grid."""

    encoding: Encoding
    before: Tensor  # The previous picture.
    pictures: Pictures
    age: Tensor  # Frames since the last cut, this one included, up to 3.
    flow: Tensor  # As measured: pixels since the previous frame, however long ago that was.
    flows: list[Tensor]  # Each group's, in cells.
    velocity: Tensor
    camera: Tensor
    changes: Tensor  # The velocity's last two changes along the path.


def blank_motion(height: int, width: int, device: torch.device) -> MotionState:
    def zeros(channels: int, stride: int = 4) -> Tensor:
        return torch.zeros(1, channels, height // stride, width // stride, device=device)

    picture, pair = zeros(3, 1), zeros(2)
    return MotionState(
        encoding=blank_encoding(height, width, device),
        before=picture,
        pictures=Pictures(picture, picture, picture),
        age=pair.new_zeros(()),
        flow=zeros(2, 1),
        flows=[zeros(2, stride) for stride in GROUP_STRIDES],
        velocity=pair,
        camera=pair,
        changes=zeros(4),
    )


def _continues(now: Tensor, aligned: Tensor, travel: Tensor) -> Tensor:
    """0 at a scene cut: when the light jumps, or the best alignment leaves much of the picture unexplained."""
    now, aligned, framed = shrink(now, 4), shrink(aligned, 4), in_frame(travel / 4)
    level, past_level = (weighted_mean(x, framed) + 0.01 for x in (now, aligned))
    unexplained = length(now - aligned * (level / past_level)) > _UNEXPLAINED[0] * level + _UNEXPLAINED[1]
    return ((weighted_mean(unexplained, framed) < _MOSTLY) & ((level / past_level).log().abs() < _LIGHT_JUMP)).float()


def estimate_motion(
    network: Network, last: MotionState, picture: Tensor, interval: Tensor, differs: Tensor
) -> MotionState:
    """`interval` is the time since the last frame in usual steps. `differs` is 0 for an exact copy of that frame."""
    encoding = network.encoder(picture)
    motion = network.velocities(encoding, last.encoding)
    aligned, travel = warp(last.pictures.now, motion.fine.flow), shrink(motion.fine.flow, 4)
    keep = _continues(picture, aligned, travel) * last.age.clamp(max=1)
    moves = keep * differs
    travel, aligned = travel * moves, torch.lerp(picture, aligned, moves)

    velocity, camera = travel / interval, affine_field(motion.camera * (moves / interval), travel)
    previous, last_change = warp(torch.cat([last.velocity, last.changes[:, :2]], 1), travel / 4).split(2, 1)
    age = (last.age * keep + 1).clamp(max=3)
    settled = (age == 3).float()
    change = (velocity - previous) * (settled / interval.clamp(min=1))
    pictures = Pictures(picture, aligned, update_backdrop(last.pictures.backdrop, picture, velocity, keep))
    changes = torch.cat([change, last_change * settled], 1)
    flow, *flows = (v * moves for v in (motion.fine.flow, *motion.groups))
    encoding = encoding.without_context()
    return MotionState(encoding, last.pictures.now, pictures, age, flow, flows, velocity, camera, changes)


def flow_confidence(motion: MotionState) -> Tensor:
    """It is 0 after a cut, when no point was seen before."""
    return confidence(motion.before, motion.pictures.now, motion.flow, motion.flows[1:]) * (motion.age > 1)
