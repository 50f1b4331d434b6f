"""What keeps the feature groups from fading, which the paper's objective would reward."""

import torch.nn.functional as F
from torch import Tensor

_FADED = 0.05  # A channel's standard deviation, under which noise starts to decide its matches.
_REPEATED = 0.9  # The correlation above which a channel adds nothing to another.


def scale_floor(group: Tensor) -> Tensor:
    """Charges for channels that fade or repeat one another, which A and E reward and R does not prevent."""
    centred = group.transpose(0, 1).flatten(1)
    centred = centred - centred.mean(1, keepdim=True)
    covariance = (centred @ centred.T).float() / centred.shape[1]
    spread = (covariance.diagonal() + 1e-6).sqrt()
    correlation = (covariance / (spread[:, None] * spread[None])).triu(1)
    return F.relu(1 - spread / _FADED).square().mean() + F.relu(correlation.abs() - _REPEATED).square().sum()
