"""A pair of frames made from remembered pictures under a motion that we choose, and so know exactly.

Real frames cannot tell the flow where it errs at borders or in noise. These pairs can, in this camera's own
textures, speeds and noise, and they keep the skill alive while nothing moves.
"""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..checkpoint import Arrays
from ..models.predictor import CAMERA_GAP
from ..ops import centres, origins
from ..ops.affine import affine_field
from .crops import SIDE

_EDGES = 5  # Of the polygon in front.
_FASTEST = 12.0  # Pixels per step. Faster, and too little of a crop stays in view.
_SLOWEST = 0.08  # Pixels per step. Slower is made exact rest, which a fixed camera needs most.
_AS_SEEN = 0.6  # The share of speeds that the crops showed. The rest are drawn, so that a quiet scene keeps the skill.


class Augmentation(NamedTuple):
    """Two layers: a backdrop, and a polygon in front of it."""

    textures: Tensor  # 4×3×SIDE×SIDE uint8: both layers for the later frame, then for the earlier one.
    placements: Tensor  # 2×2×3: from the earlier frame to the texture, both from −1 to 1.
    motions: Tensor  # 2×2×3: affine flows, in pixels.
    camera: Tensor  # 1×2×3: the backdrop's motion, off by as much as it was somewhere in the real frame.
    edges: Tensor  # _EDGES×3: half-planes in the earlier frame, as distances in pixels.
    side: int


def plan_augmentation(
    behind: Arrays, ahead: Arrays, maturity: float, side: int, rng: np.random.Generator
) -> Augmentation:
    """Speeds are mostly ones that the two crops showed: a typical one behind, a fast one in front."""
    motions, placements = np.zeros((2, 2, 3)), np.zeros((2, 2, 3))
    for layer, (crop, rank) in enumerate(((behind, rng.uniform(0, 0.6)), (ahead, rng.uniform(0.85, 1)))):
        seen = np.sort(np.hypot(*crop["evidence"][:2].astype(np.float32)), axis=None)
        speed = seen[int(rank * (seen.size - 1))] if rng.random() < _AS_SEEN else abs(rng.normal(0, 2 + 2 * layer))
        speed = min(float(speed), _FASTEST) * (speed > _SLOWEST)
        turn, growth = rng.normal(0, 0.12 * speed * (0.4 + layer), 2)
        motions[layer] = np.column_stack([speed * _direction(rng.uniform(0, 7)), [[growth, -turn], [turn, growth]]])
        angle = rng.normal(0, 0.15)
        axes = np.stack([_direction(angle), _direction(angle + np.pi / 2)]) * rng.uniform(0.85, 1.1) * side / SIDE
        placements[layer] = np.column_stack([rng.uniform(-0.1, 0.1, 2), axes * rng.choice([-1, 1], 2)])
    normals = _direction(np.linspace(0, 2 * np.pi, _EDGES, endpoint=False) + rng.uniform(0, 1.2, _EDGES)).T * side / 2
    edges = np.column_stack([rng.uniform(0.1, 0.42, _EDGES) * side + normals @ rng.uniform(-1, 1, 2), -normals])
    # The earlier frame is cut from the real previous one, aligned, so noise, flicker and compression are real.
    textures = np.stack([crop["pictures"][k] for k in (1, 2) for crop in (behind, ahead)])
    camera, strays = (
        motions[:1].copy(),
        np.sort(np.hypot(*behind["evidence"][CAMERA_GAP].astype(np.float32)), axis=None),
    )
    camera[0, :, 0] += strays[int(rng.uniform(0, 0.7) * strays.size)] * _direction(rng.uniform(0, 7))
    # A young flow that is always handed the right answer learns to pass it on, and never to look.
    camera *= rng.random() > 0.5 / (1 + maturity / 20_000)
    # Where the two differ by more than noise, the alignment has failed.
    changes = textures[2:].astype(np.int16) - textures[:2]
    limit = 2 + 2 * int(np.median(np.abs(changes[0, :, ::4, ::4])))
    textures[2:] = (textures[:2] + changes.clip(-limit, limit)).clip(0, 255)
    floats = (torch.from_numpy(x.astype(np.float32)) for x in (placements, motions, camera, edges))
    return Augmentation._make([torch.from_numpy(textures), *floats, side])


def _direction(angle: float | np.ndarray) -> np.ndarray:
    return np.array([np.cos(angle), np.sin(angle)])


def _apply(affine: Tensor, points: Tensor) -> Tensor:
    """…×K×3 coefficients of (1, x, y) at N×2×H×W points."""
    constant, across, down = affine[..., None, None].unbind(-3)
    return constant + across * points[:, :1] + down * points[:, 1:]


def render_pair(plan: Augmentation) -> tuple[Tensor, Tensor]:
    """The earlier and the later frame as one batch, and the flow between them."""
    flows = affine_field(plan.motions, plan.motions.new_empty(plan.side, plan.side))
    points = torch.cat([origins(flows), centres(flows).expand(2, -1, -1, -1)])
    places = _apply(plan.placements.repeat(2, 1, 1), points).permute(0, 2, 3, 1)
    layers = F.grid_sample(plan.textures / 255, places, "bicubic", "reflection", False)
    cover = (_apply(plan.edges, points[1::2]).amin(1, keepdim=True) + 0.5).clamp(0, 1)
    pair = torch.lerp(layers[::2], layers[1::2], cover).clamp(0, 1).flip(0)
    return pair, torch.where(cover[:1] > 0.5, flows[1:], flows[:1])
