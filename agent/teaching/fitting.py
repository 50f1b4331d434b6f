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
from ..replay.views import BACKGROUND

_RIDGE = 0.03


class Example(NamedTuple):
    """A view as the network sees it today, on the host."""

    features: Tensor
    roles: Tensor
    movers: Tensor
    names: Tensor
    known: Tensor


def empty_row() -> Tensor:
    """A row that matches nothing."""
    return F.pad(torch.zeros(FEATURES + len(ROLES)), (0, 1), value=-1)


def fit_look(examples: Sequence[Example], index: int) -> Tensor:
    """Logistic regression by Newton's method, drawn towards "near the mean of what was clicked"."""
    columns = []
    for example in examples:
        inside, certain = (x[:, -1:] for x in label_targets(example.movers, example.names[None], example.known, index))
        cells = torch.cat([example.features, torch.ones_like(inside), inside, certain], 1)[0].flatten(1)
        columns.append(cells[:, cells[-1] > 0])
    inputs, (target,), (weight,) = torch.cat(columns, 1).double().split([FEATURES + 1, 1, 1])
    weight = weight / ((weight * target).sum() + 1)
    prior = F.pad(F.normalize(inputs[:-1] @ (weight * target), dim=0), (0, 1), value=-0.7)
    row, ridge = prior, _RIDGE * torch.eye(len(prior))
    for _ in range(14):
        belief = torch.sigmoid(SHARPNESS * row @ inputs)
        slope = SHARPNESS * inputs @ (weight * (belief - target)) + _RIDGE * (row - prior)
        curvature = SHARPNESS**2 * (inputs * (weight * belief * (1 - belief))) @ inputs.T + ridge
        step = torch.linalg.solve(curvature, slope)
        row = row - step / max(1, 2 * float(step.norm()))
    return torch.cat([row[:-1], torch.zeros(len(ROLES)), row[-1:]]).float()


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
    return torch.cat([torch.zeros(FEATURES), direction, -threshold[None]])
