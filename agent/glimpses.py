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
from .downloads import to_bytes
from .operators import origins, sample, shrink
from .percept import Percept
from .predictor import EVIDENCE

SIDE = 64
LAYOUT = {"pictures": ("uint8", (5, 3, SIDE, SIDE)), "evidence": ("float16", (EVIDENCE, SIDE // 4, SIDE // 4)),
          "gaps": ("float16", (5, SIDE // 4, SIDE // 4)), "pace": ("float32", (2,))}  # fmt: skip


class Glimpses(NamedTuple):
    pictures: Tensor
    evidence: Tensor
    gaps: Tensor
    pace: Tensor


class Crop(NamedTuple):
    """A glimpse as it is cut, on the device."""

    pictures: Tensor
    cells: Tensor  # The evidence, then the gaps.


def cut_glimpse(last: Percept, after: Tensor, misses: Tensor, gap: Tensor, pace: Tensor, luck: Tensor) -> Crop:
    """Around a place drawn by how wrong the forecast of the picture `after` was there. `gap` is that frame's."""
    sight, course, (rows, columns) = last.sight, last.sequel.course, misses.shape[-2:]
    odds = shrink(misses[:, :1], 4).flatten() ** 0.75 + 1e-9
    totals = (odds + 0.5 * odds.mean()).cumsum(0)  # Flat places too, or nothing would hold the flow steady there.
    block, nudges = (totals < luck[0] * totals[-1]).sum(), (luck[1:] * 9).long() - (2 + SIDE // 8)
    top = (4 * (block // (columns // 4)) + nudges[0]).clamp(0, rows - SIDE // 4)
    left = (4 * (block % (columns // 4)) + nudges[1]).clamp(0, columns - SIDE // 4)

    def crop(fields: list[Tensor], scale: int) -> Tensor:
        span = torch.arange(scale * SIDE // 4, device=after.device)
        across, down = span.add(left, alpha=scale), span.add(top, alpha=scale)
        strips = torch.cat([field[0].index_select(1, down) for field in fields])
        return strips.gather(2, across.expand(*strips.shape[:2], -1))

    sources = crop([origins(sight.velocity * (pace / -4))], 1)[None]
    cells, lean = crop([last.outlook.evidence, course.gap, course.velocity - sight.velocity], 1).split(EVIDENCE + 3)
    pictures = crop([sight.before, *sight.pictures, after], 4).unflatten(0, (-1, 3))
    return Crop(pictures, torch.cat([cells, sample(gap[:, :2], sources)[0] - lean]))


def make_glimpse(pictures: np.ndarray, cells: np.ndarray, paces: tuple[float, float]) -> Arrays:
    """From a downloaded `Crop`. Without `paces`, its last picture stands for all."""
    evidence, gaps = np.split(cells.astype(np.float16), [EVIDENCE])
    pictures = to_bytes(pictures if any(paces) else pictures[[-1] * len(pictures)])
    return {"pictures": pictures, "evidence": evidence, "gaps": gaps, "pace": np.array(paces, np.float32)}


def shows_motion(glimpse: Arrays) -> bool:
    return bool(glimpse["pace"].all() and (np.abs(glimpse["evidence"][:2]) > 0.3).mean() > 0.03)


def stack_glimpses(records: list[Arrays]) -> Glimpses:
    return Glimpses(*(torch.from_numpy(np.array([record[name] for record in records])) for name in Glimpses._fields))
