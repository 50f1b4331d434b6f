"""Glimpses: small crops of three consecutive frames, from which flow and forecast learn.

Choosing them by the forecast's error is the paper's measure dμ. It also makes the cost of learning independent
of the frame's size. A record holds `pictures` (before, now, aligned, backdrop, after), the predictor's
`evidence`, the `gaps` of `inertia_error`, and `pace`: the times from before to now and from now to after, both 0 if
those frames do not follow.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .checkpoint import Arrays
from .operators import shrink, warp
from .perception import Percept
from .predictor import EVIDENCE

SIDE = 64
LAYOUT = {"pictures": ("uint8", (5, 3, SIDE, SIDE)), "evidence": ("float16", (EVIDENCE, SIDE // 4, SIDE // 4)),
          "gaps": ("float16", (5, SIDE // 4, SIDE // 4)), "pace": ("float32", (2,))}  # fmt: skip


class Glimpses(NamedTuple):
    pictures: Tensor
    evidence: Tensor
    gaps: Tensor
    pace: Tensor


def to_bytes(pictures: Tensor) -> np.ndarray:
    """Values from 0 to 1 as uint8 on the host."""
    if pictures.is_cpu:  # PyTorch would wake its threads for this, and they would go on spinning beside the next step.
        return np.add(pictures.numpy() * 255, 0.5, out=np.empty(pictures.shape, np.uint8), casting="unsafe")
    return (pictures * 255).add_(0.5).to(torch.uint8).cpu().numpy()


def cut_glimpse(earlier: Percept, later: Percept, paces: tuple[float, float], rng: np.random.Generator) -> Arrays:
    """A crop around a place drawn by how wrong the forecast of the `later` frame was there."""
    last, sight, course = earlier.sight, later.sight, earlier.sequel.course
    odds = shrink(later.misses[:, :1], 4)[0, 0].cpu().numpy().astype(np.float64) ** 0.75 + 1e-9
    odds += 0.5 * odds.mean()  # Flat and easy places too, or nothing would hold the flow steady there.
    row, column = np.unravel_index(rng.choice(odds.size, p=odds.ravel() / odds.sum()), odds.shape)
    top, left = (
        int(np.clip(4 * (4 * at + rng.integers(-2, 7)) - SIDE // 2, 0, 16 * count - SIDE))
        for at, count in zip((row, column), odds.shape, strict=True)
    )
    pixels = np.s_[..., top : top + SIDE, left : left + SIDE]
    cells = np.s_[0, :, top // 4 : (top + SIDE) // 4, left // 4 : (left + SIDE) // 4]
    next_gap = warp(later.sequel.course.gap[:, :2], last.velocity * (-paces[1] / 4)) - (course.velocity - last.velocity)
    gaps = torch.cat([course.gap, next_gap], 1)
    return {
        "pictures": to_bytes(torch.cat([x[pixels] for x in (last.before, *last.pictures, sight.pictures.now)])),
        "evidence": earlier.outlook.evidence[cells].half().cpu().numpy(),
        "gaps": gaps[cells].half().cpu().numpy(),
        "pace": np.array(paces, np.float32),
    }


def shows_motion(glimpse: Arrays) -> bool:
    return bool(glimpse["pace"].all() and (np.abs(glimpse["evidence"][:2]) > 0.3).mean() > 0.03)


def stack_glimpses(records: list[Arrays]) -> Glimpses:
    return Glimpses(*(torch.from_numpy(np.stack([record[name] for record in records])) for name in Glimpses._fields))
