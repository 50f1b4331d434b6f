"""From a frame to every field, in stages: pure functions of tensors, with fixed shapes and no wait for the device."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from .engines import Engine, once
from .inertia import Course
from .network import Network
from .operators import blur, enlarge, length
from .outlook import Outlook, compare, foresee
from .predictor import EVIDENCE, PLAN
from .sight import Sight, blank_sight, see
from .surprise import surprise
from .things import Looks, Things, blank_things, look, recognise
from .tuning import Transport


class Sequel(NamedTuple):
    """What follows from a sight, other than the forecast."""

    flow: Tensor  # As published.
    course: Course
    surprise: Tensor
    usual: Tensor
    things: Things
    summary: Tensor  # SUMMARY, for the host to read in one copy.


class Percept(NamedTuple):
    """Everything known of one frame, which is also all that the next one needs."""

    sight: Sight
    misses: Tensor
    outlook: Outlook
    sequel: Sequel


SUMMARY = ("age", "miss", "copy_miss", "surprise", "feature_rank", "camera_speed")


def blank(height: int, width: int, device: torch.device) -> Percept:
    """What comes before the first frame of this padded size."""
    sight = blank_sight(height, width, device)

    def zeros(channels: int) -> Tensor:
        return sight.velocity.new_zeros(1, channels, *sight.velocity.shape[2:])

    course, things = Course(zeros(2), zeros(2), zeros(3)), blank_things(height, width, device)
    sequel = Sequel(sight.flow, course, zeros(1), zeros(2), things, sight.age.new_zeros(len(SUMMARY)))
    return Percept(sight, zeros(2), Outlook(zeros(EVIDENCE), zeros(PLAN), sight.before), sequel)


def feature_rank(features: Tensor) -> Tensor:
    """How many directions the features use: (Σλ)² / Σλ² over the eigenvalues of their second moments."""
    cells = features[0, :, ::2, ::2].flatten(1)
    moments = (cells @ (cells.T / cells.shape[1])).float()
    return moments.diagonal().sum().square() / (moments.square().sum() + 1e-12)


def _picture(frame: Tensor) -> Tensor:
    return frame.permute(2, 0, 1)[None].to(torch.float32, memory_format=torch.contiguous_format).mul_(1 / 255)


def _conclude(
    network: Network,
    transport: Transport,
    last: Sequel,
    sight: Sight,
    looks: Looks,
    misses: Tensor,
    pace: Tensor,
    differs: Tensor,
) -> Sequel:
    course = network.inertia(last.course, sight.velocity, pace, (sight.age == 3) * differs)
    flow = sight.flow + enlarge((course.velocity - sight.velocity) * pace, 4)
    news, usual = surprise(misses[:, :1], last.usual, sight.velocity * (pace / 4), sight.age)
    things = recognise(network.meanings.agency, last.things, looks, sight, pace, transport)
    summary = [
        sight.age,
        *(misses.mean((0, 2, 3)) / 3),
        blur(news, 2).amax(),
        feature_rank(things.features),
        length(sight.camera).mean() * (things.drift.shape[-1] / sight.camera.shape[-1]),
    ]
    return Sequel(flow, course, news, usual, things, torch.stack(summary))


def perceive(
    engine: Engine,
    network: Network,
    transport: Transport,
    last: Percept,
    frame: Tensor,
    *beside: Callable[[], None],
    pace: float = 1,
    differs: bool = True,
) -> Percept:
    """`frame` is H×W×3 uint8, padded to the encoder's multiple. The tasks `beside` start with the longest stage."""
    infer, (steps, fresh) = engine.infer, torch.tensor([pace, differs], dtype=torch.float32)
    picture = once(lambda: infer(_picture, frame))
    sight = once(lambda: infer(see, network, last.sight, picture(), steps, fresh))
    looks = once(lambda: infer(look, network.appearance, network.meanings, picture()))
    misses = once(lambda: infer(compare, last.sight, last.outlook, picture(), None if pace == 1 else steps))
    outlook = once(lambda: infer(foresee, network.predictor, sight(), misses()))
    sequel = once(lambda: infer(_conclude, network, transport, last.sequel, sight(), looks(), misses(), steps, fresh))
    engine.share([sight, misses, *beside, looks, outlook, sequel])
    return Percept(sight(), misses(), outlook(), sequel())
