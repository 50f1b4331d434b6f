"""A forecast's error, against the recent errors at that place and on the thing now there. One cue of `surprise`."""

import torch
from torch import Tensor

from ..ops import blur, dilate, warp

_FLOOR = 0.012  # Errors under about three grey levels are never news.
_RISE = (0.06, 0.25)  # How fast the place, and the thing, get used to a larger error.
_FALL = (0.002, 0.03)


def surprise(miss: Tensor, usual: Tensor, velocity: Tensor, age: Tensor) -> tuple[Tensor, Tensor]:
    """Surprise from 0 to 1, and the next `usual`.

    `miss` is the squared error summed over colours, and `velocity` is in cells. `usual` follows the recent peaks
    of the error in two channels: one stays in place, so that a fan fades, and one travels with the flow, so that
    a thing which is always hard to forecast fades too. It starts again at a cut, where `age` is 1. The
    next frame's forecast knew no motion yet, so its error is no news either.
    """
    error = (blur(miss, 1) / 3).sqrt()
    place, thing = (
        usual[:, :1] * (age > 2),
        torch.where(age > 2, warp(usual[:, 1:], velocity), error * (age > 1)),
    )
    expected = dilate(dilate(torch.maximum(place, thing))) + _FLOOR
    ratio = (error / (2 * expected)).square().square()
    followers = [
        torch.lerp(level, error, fall + (rise - fall) * (error > level))
        for level, rise, fall in zip((place, thing), _RISE, _FALL, strict=True)
    ]
    return ratio / (1 + ratio), torch.cat(followers, 1)
