"""Crops: small crops of three consecutive frames, from which flow and forecast learn.

Choosing them by the forecast's error is the paper's measure dμ. It also makes the cost of learning independent
of the frame's size. A record holds `pictures` (before, now, aligned, backdrop, after), the predictor's
`evidence`, the `gaps` of `inertia_error`, and `pace`: the intervals from before to now and from now to after, both 0 if
those frames do not follow.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..checkpoint import Arrays
from ..models.predictor import EVIDENCE
from ..runtime.downloads import to_bytes

SIDE = 64  # Pixels.
_MOVING, _MOVING_SHARE = 0.3, 0.03  # A crop shows motion if this share of it is faster than this, in pixels per step.
_LARGEST = 6e4  # That float16 holds. The squared size of a border between far jumps can be more.
LAYOUT = {"pictures": ("uint8", (5, 3, SIDE, SIDE)), "evidence": ("float16", (EVIDENCE, SIDE // 4, SIDE // 4)),
          "gaps": ("float16", (5, SIDE // 4, SIDE // 4)), "pace": ("float32", (2,))}  # fmt: skip


class Crops(NamedTuple):
    pictures: Tensor
    evidence: Tensor
    gaps: Tensor
    interval: Tensor


class Clip(NamedTuple):
    """Three consecutive frames of each crop, as N×3×SIDE×SIDE RGB from 0 to 1."""

    before: Tensor
    now: Tensor
    after: Tensor


def clip_of(crops: Crops) -> Clip:
    before, now, _, _, after = (crops.pictures / 255).unbind(1)
    return Clip(before, now, after)


def make_crop(pictures: np.ndarray, cells: np.ndarray, intervals: tuple[float, float]) -> Arrays:
    """From a downloaded `DeviceCrop`. Without `intervals`, its last picture stands for all."""
    evidence, gaps = np.split(cells.clip(-_LARGEST, _LARGEST).astype(np.float16), [EVIDENCE])
    pictures = to_bytes(pictures if any(intervals) else pictures[[-1] * len(pictures)])
    return {"pictures": pictures, "evidence": evidence, "gaps": gaps, "pace": np.array(intervals, np.float32)}


def shows_motion(crop: Arrays) -> bool:
    return bool(crop["pace"].all() and (np.abs(crop["evidence"][:2]) > _MOVING).mean() > _MOVING_SHARE)


def stack_crops(records: list[Arrays]) -> Crops:
    return Crops(*(torch.from_numpy(np.array([record[name] for record in records])) for name in LAYOUT))
