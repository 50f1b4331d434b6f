"""From the read-out's coarse odds to `labels` at full size."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..ops import blur, resize, solve_three

_BINS = 10  # Along each of three axes of colour.
_SURROUNDINGS = 6  # Cells.


def colour_odds(beliefs: Tensor, colour: Tensor) -> Tensor:
    """1×L×H×W log-odds from this frame alone: is a cell near a label more like its surest cells, or like those around?

    The read-out learns from motion, which misses a planted leg and takes in a wake.
    """
    red, green, blue = colour[0].flatten(1)
    axes = torch.stack([((red + green + blue) / 3).sqrt(), (red - green) * 3 + 0.5, (blue - green) * 3 + 0.5])
    light, warm, cold = (axes * _BINS).long().clamp(0, _BINS - 1)
    bins = (light * _BINS + warm) * _BINS + cold
    near = (blur(beliefs, _SURROUNDINGS) * 20).clamp(max=1)
    weights = torch.cat([beliefs**3, (1 - beliefs) * near]).flatten(2)
    counts = weights.new_zeros(*weights.shape[:2], _BINS**3).index_add_(2, bins, weights)
    within, around = (counts / (counts.sum(2, keepdim=True) + 1) + 0.002).log()
    return near * (1.2 * (within - around).clamp(-2.5, 2.5) - 0.2)[:, bins].view_as(near)


def outline(odds: Tensor, picture: Tensor, thumbnail: Tensor) -> Tensor:
    """H×W label indices. Near a border, a guided filter lets the pixel's own colour decide its side."""
    colour = F.avg_pool2d(thumbnail, 2)
    beliefs = (odds + colour_odds(odds.sigmoid(), colour)).sigmoid()
    # A thing that could be either of two labels is still not background.
    cover, which = beliefs.sum(1, keepdim=True).clamp(max=1), blur(beliefs, 2).argmax(1, keepdim=True)
    products = (colour[:, :, None] * torch.cat([colour, cover], 1)[:, None]).flatten(1, 2)
    means = blur(torch.cat([colour, cover, products], 1), 1) / blur(torch.ones_like(cover), 1)
    mean, moments = means[0, :4].flatten(1).T, means[0, 4:].flatten(1).T.unflatten(1, (3, 4))
    covariance = moments - mean[:, :3, None] * mean[:, None]
    ridge = 1e-3 * torch.eye(3, device=odds.device)
    slope = solve_three(covariance[..., :3] + ridge, covariance[..., 3:].mT)[:, 0].T.reshape(colour.shape)
    # The model passes through each cell's own cover, so that flat regions keep the read-out's verdict.
    model = torch.cat([slope, cover - (slope * colour).sum(1, keepdim=True)], 1)
    size = picture.shape[-2], picture.shape[-1]
    slope, offset = resize(model, size).split([3, 1], 1)
    inside = (slope * picture).sum(1, keepdim=True) + offset > 0.5
    return ((F.interpolate(which.float(), size) + 1) * inside).to(torch.uint8)[0, 0]
