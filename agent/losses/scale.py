"""What keeps the feature groups from fading, which the paper's objective would reward."""

import torch.nn.functional as F
from torch import Tensor


def scale_floor(group: Tensor) -> Tensor:
    """Charges for channels that fade or repeat one another, which A and E reward and R does not prevent."""
    centred = group.transpose(0, 1).flatten(1)
    centred = centred - centred.mean(1, keepdim=True)
    covariance = (centred @ centred.T).float() / centred.shape[1]
    spread = (covariance.diagonal() + 1e-6).sqrt()
    correlation = (covariance / (spread[:, None] * spread[None])).triu(1)
    return F.relu(1 - spread / 0.05).square().mean() + F.relu(correlation.abs() - 0.9).square().sum()
