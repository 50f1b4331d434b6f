"""From a frame to every field. A pure function of tensors, with no host synchronisation and fixed shapes."""

from typing import NamedTuple

import torch
from torch import Tensor

from . import interaction
from .appearance import Meaning, grid_for
from .camera import affine_field
from .catalogue import FEATURES, GROUP_CHANNELS, GROUP_STRIDES, PARTS, ROLES
from .encoder import Encoding
from .inertia import Course
from .network import Network
from .operators import blur, enlarge, in_frame, length, resize, shrink, warp, weighted_mean
from .predictor import EVIDENCE, PLAN, Pictures, gather_evidence, render, squared_gap, update_backdrop
from .surprise import surprise
from .tuning import Transport


class Sight(NamedTuple):
    """Motion and forecast. Velocities are in pixels per usual step, on the stride-4 grid."""

    encoding: Encoding
    before: Tensor  # The previous picture.
    pictures: Pictures
    age: Tensor  # Frames since the last cut, this one included, up to 3.
    flow: Tensor  # As published: pixels since the previous frame, however long ago that was.
    flows: list[Tensor]  # Each group's, in cells.
    velocity: Tensor  # As measured.
    course: Course
    camera: Tensor
    change: Tensor  # The velocity's change along the path.
    misses: Tensor  # The squared errors of the last forecast, and of the last frame as a forecast.
    evidence: Tensor


class Outlook(NamedTuple):
    plan: Tensor
    forecast: Tensor
    surprise: Tensor
    usual: Tensor


class Things(NamedTuple):
    """On the appearance grid, with velocities in quarters of a cell per usual step."""

    glance: Tensor  # The picture that the appearance network saw.
    features: Tensor
    meaning: Meaning
    travel: Tensor  # The flow since the previous frame, in cells.
    drift: Tensor  # The velocity against the camera's.
    bodily: Tensor  # The same, as the velocity of the part at each cell.
    stir: Tensor  # How much of the change in the picture the camera's motion leaves unexplained.
    ground: Tensor  # 1 where a fixed camera sees what it last saw at rest there, perhaps in shadow.
    interaction: Tensor  # (n − 1)×(n − 1)×H×W
    history: Tensor


class Percept(NamedTuple):
    """Everything known of one frame, which is also all that the next one needs."""

    sight: Sight
    outlook: Outlook
    things: Things
    summary: Tensor  # SUMMARY, for the host to read in one copy.


SUMMARY = ("age", "miss", "copy_miss", "surprise", "feature_rank", "camera_speed")


def blank(height: int, width: int, device: torch.device) -> Percept:
    """What comes before the first frame of this padded size."""

    def zeros(channels: int, stride: int = 4) -> Tensor:
        return torch.zeros(1, channels, height // stride, width // stride, device=device)

    picture, cell, pair = zeros(3, 1), zeros(1), zeros(2)
    groups = [zeros(*shape) for shape in zip(GROUP_CHANNELS, GROUP_STRIDES, strict=True)]
    flows = [zeros(2, stride) for stride in GROUP_STRIDES]
    encoding, pictures = Encoding(zeros(3, 2), zeros(1, 1), [], groups), Pictures(picture, picture, picture)
    age = cell.new_zeros(())
    sight = Sight(
        encoding,
        picture,
        pictures,
        age,
        zeros(2, 1),
        flows,
        pair,
        Course(pair, pair, zeros(3)),
        pair,
        pair,
        pair,
        zeros(EVIDENCE),
    )
    rows, columns = grid_for(height, width)

    def on_grid(channels: int, batch: int = 1) -> Tensor:
        return cell.new_zeros(batch, channels, rows, columns)

    meaning = Meaning(*map(on_grid, (PARTS, PARTS - 1, PARTS, len(ROLES))))
    states = (
        on_grid(2),
        on_grid(2),
        on_grid(2),
        on_grid(1),
        on_grid(1),
        on_grid(PARTS - 1, PARTS - 1),
        on_grid(3, PARTS - 1),
    )
    things = Things(cell.new_zeros(1, 3, 2 * rows, 2 * columns), on_grid(FEATURES), meaning, *states)
    return Percept(sight, Outlook(zeros(PLAN), picture, cell, pair), things, cell.new_zeros(len(SUMMARY)))


def _continues(now: Tensor, aligned: Tensor, travel: Tensor) -> Tensor:
    """0 at a scene cut: when the light jumps, or the best alignment leaves much of the picture unexplained."""
    now, aligned, framed = shrink(now, 4), shrink(aligned, 4), in_frame(travel / 4)
    level, past_level = (weighted_mean(x, framed) + 0.01 for x in (now, aligned))
    unexplained = length(now - aligned * (level / past_level)) > 0.12 * level + 0.05
    return ((weighted_mean(unexplained, framed) < 0.55) & ((level / past_level).log().abs() < 0.7)).float()


def see(network: Network, last: Sight, forecast: Tensor, picture: Tensor, pace: Tensor, differs: Tensor) -> Sight:
    """`pace` is the time since the last frame in usual steps. `differs` is 0 for an exact copy of that frame."""
    encoding = network.encoder(picture)
    motion = network.velocities(encoding, last.encoding)
    aligned, travel = warp(last.pictures.now, motion.fine.flow), shrink(motion.fine.flow, 4)
    keep = _continues(picture, aligned, travel) * last.age.clamp(max=1)
    moves = keep * differs
    travel, aligned = travel * moves, torch.lerp(picture, aligned, moves)

    velocity, camera = travel / pace, affine_field(motion.camera * (moves / pace), travel)
    previous, last_change = warp(torch.cat([last.velocity, last.change], 1), travel / 4).split(2, 1)
    age = (last.age * keep + 1).clamp(max=3)
    settled = (age == 3).float()
    change = (velocity - previous) * (settled / pace.clamp(min=1))
    pictures = Pictures(picture, aligned, update_backdrop(last.pictures.backdrop, picture, velocity, keep))
    misses = torch.cat([squared_gap(picture, other) for other in (forecast, last.pictures.now)], 1)
    misses, changes = misses * last.age.clamp(max=1), torch.cat([change, last_change * settled], 1)
    evidence = gather_evidence(pictures, velocity, camera, changes, *(misses * keep).split(1, 1))
    course = network.inertia(last.course, velocity, pace, settled * differs)
    flow = torch.addcmul(enlarge((course.velocity - velocity) * pace, 4), motion.fine.flow, moves)
    flows = [v * moves for v in motion.groups]
    return Sight(
        encoding, last.pictures.now, pictures, age, flow, flows, velocity, course, camera, change, misses, evidence
    )


def _foresee(network: Network, last: Outlook, sight: Sight, pace: Tensor) -> Outlook:
    plan = network.predictor(sight.evidence, sight.encoding.groups[0])
    news = surprise(sight.misses[:, :1], last.usual, sight.velocity * (pace / 4), sight.age)
    return Outlook(plan, render(sight.pictures, plan).clamp_(0, 1), *news)


def _ground(colours: Tensor, backdrop: Tensor, camera: Tensor) -> Tensor:
    """A shadow dims every colour alike. The backdrop is only believed while most of the picture matches it."""
    ratios = (colours + 0.02) / (backdrop + 0.02)
    low, high = ratios.amin(1, keepdim=True), ratios.amax(1, keepdim=True)
    ground = ((low > 0.72) & (high < 1.1) & (high < 1.1 * low)).float()
    return ground * ((ground.mean() > 0.6) & (camera.abs().mean() < 0.5))


def _recognise(network: Network, last: Things, sight: Sight, pace: Tensor, transport: Transport) -> Things:
    rows, columns = grid = last.drift.shape[-2], last.drift.shape[-1]
    glance = resize(shrink(sight.pictures.now, 2), (2 * rows, 2 * columns))
    features = network.appearance(glance)
    meaning = network.meanings(features)

    scale = columns / sight.velocity.shape[-1]
    velocity, camera = (resize(torch.cat([sight.velocity, sight.camera], 1), grid) * scale).split(2, 1)
    drift, travel = velocity - camera, velocity * (pace / 4)
    stir = shrink(length(glance - warp(last.glance, enlarge(camera * (pace / 2), 2))), 2)
    ground = _ground(shrink(glance, 2), resize(shrink(sight.pictures.backdrop, 4), grid), camera)
    keep, settled = (sight.age > 1).float(), (sight.age == 3).float()
    # Something that moves is a thing even before a part has been found for it.
    unclaimed = (1 - blur(1 - meaning.parts[:, :1], 2).mul(3).clamp(max=1)) * (1 - ground)
    things = meaning.kinds * torch.maximum(1 - meaning.parts[:, :1], interaction.moving(drift) * unclaimed)
    drifts = interaction.part_velocities(drift, things)
    bodily = (drifts * meaning.kinds.transpose(0, 1)).sum(0, keepdim=True)
    before = torch.lerp(bodily, warp(last.bodily, (bodily + camera) * (pace / 4)), settled)
    agency = (meaning.kinds * network.meanings.agency[:, None, None]).sum(1, keepdim=True)
    contacts = interaction.find_contacts(bodily, before, things, agency, interaction.moving(drift))
    source = interaction.interaction_source(contacts, things)
    velocities = (drifts + camera) * pace
    psi = interaction.advance(last.interaction * keep, source, velocities, things, transport)
    history = interaction.record(last.history * keep, contacts, velocities, things)
    return Things(glance, features, meaning, travel, drift, bodily, stir, ground, psi, history)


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
    things = _recognise(network, last.things, sight, pace, transport)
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
