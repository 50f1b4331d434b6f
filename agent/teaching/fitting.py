"""Fitting one row of the read-out at once, so that a click shows on the very next frame."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ..catalogue import FEATURES, ROLES
from ..losses.grouping import pool
from ..losses.labels import label_targets
from ..models.appearance import SHARPNESS
from ..models.general import GENERAL
from ..ops import origins, sample
from ..replay.views import BACKGROUND

_RIDGE = 0.02
_CELLS = 1500  # Of each sort, inside and outside, that a fit reads in all.
_STEPS = 9


class Example(NamedTuple):
    """A view as the network sees it today, on the host."""

    features: Tensor
    roles: Tensor
    general: Tensor | None
    movers: Tensor
    names: Tensor
    known: Tensor


def _row(features: Tensor | None, roles: Tensor | None, constant: Tensor, general: Tensor | None = None) -> Tensor:
    parts = zip((features, roles, constant, general), (FEATURES, len(ROLES), 1, GENERAL), strict=True)
    return torch.cat([torch.zeros(width) if part is None or not len(part) else part for part, width in parts])


def empty_row() -> Tensor:
    """A row that matches nothing."""
    return _row(None, None, -torch.ones(1))


def _drawn(odds: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Evenly spread cells, by these odds, and how many each stands for."""
    totals = odds.double().cumsum(0)
    cells = torch.searchsorted(totals, (torch.arange(count) + 0.5) * (totals[-1] / count)).clamp(max=len(odds) - 1)
    cells, repeats = cells.unique_consecutive(return_counts=True)
    return cells, repeats * (float(totals[-1]) / count) / odds[cells].clamp(min=1e-9)


def _cells(example: Example, index: int, count: int) -> Tensor:
    """Columns of inputs, then the target and the weight. Cells that look like the thing and are not count most."""
    inside, certain = (
        x[0, -1].flatten() for x in label_targets(example.movers, example.names[None], example.known, index)
    )
    features = example.features[0].flatten(1)
    alike = (F.normalize(features @ inside, dim=0) @ features).clamp(min=0)
    columns = []
    for target, weight, interest in ((1, certain * inside, 1), (0, certain * (1 - inside), 0.3 + alike**4)):
        cells, stands_for = _drawn(weight * interest, count)
        inputs = [features[:, cells], torch.ones(1, len(cells))]
        if example.general is not None:
            places = origins(torch.zeros_like(example.features[:, :2])).flatten(2)[:, :, None, cells]
            inputs.append(sample(example.general, places)[0, :, 0])
        columns.append(torch.cat([*inputs, torch.full((1, len(cells)), target), (weight[cells] * stands_for)[None]]))
    return torch.cat(columns, 1)


def fit_look(examples: Sequence[Example], index: int) -> Tensor:
    """Logistic regression by Newton's method, drawn towards "near the mean of what was clicked"."""
    table = torch.cat([_cells(example, index, _CELLS // len(examples)) for example in examples], 1)
    inputs, target, weight = table[:-2], table[-2], table[-1]
    weight = weight / ((weight * target).sum() + 1)
    features, _, general = (inputs @ (weight * target)).split([FEATURES, 1, len(inputs) - FEATURES - 1])
    own_share = 0.3 if len(general) else 1
    prior = torch.cat(
        [F.normalize(features, dim=0) * own_share, torch.tensor([-0.7]), F.normalize(general, dim=0) * (1 - own_share)]
    )
    row, ridge = prior, _RIDGE * torch.eye(len(prior))
    for _ in range(_STEPS):
        belief = torch.sigmoid(SHARPNESS * row @ inputs)
        slope = SHARPNESS * inputs @ (weight * (belief - target)) + _RIDGE * (row - prior)
        curvature = SHARPNESS**2 * (inputs * (weight * belief * (1 - belief))) @ inputs.T + ridge
        step = torch.linalg.solve(curvature, slope)
        row = row - step / max(1, float(step.norm()))
    return _row(row[:FEATURES], None, row[FEATURES, None], row[FEATURES + 1 :])


def fit_role(examples: Sequence[Example], index: int) -> Tensor:
    """Eq. 19's coefficients: the clicked things' own profile, with the threshold halfway to what is not like them."""
    profiles = torch.cat([pool(example.roles, example.movers)[0] for example in examples])
    names = torch.cat([example.names for example in examples])
    profile = profiles[names == index].mean(0)
    # Everything is left alone some of the time, so that role only counts for a thing that has no other.
    direction = F.pad(profile[:-1], (0, 1)) if profile[:-1].max() > 0.2 * profile[-1] else profile
    direction = direction / (direction @ profile + 1e-6)
    corrections = profiles[names == BACKGROUND] @ direction
    threshold = (1 + F.pad(corrections[corrections < 1], (0, 1)).max()) / 2
    return _row(None, direction, -threshold[None])
