"""The one read-out behind `labels`: Eq. 12 over `features` for a look, and Eq. 19 over `roles` for a role."""

import torch
from torch import Tensor

from .appearance import SHARPNESS, read_out


def label_odds(rows: Tensor, features: Tensor, roles: Tensor) -> Tensor:
    """1×L×H×W log-odds of each label, from its row of weights."""
    return read_out(torch.cat([features, roles, torch.ones_like(roles[:, :1])], 1), rows) * SHARPNESS
