"""The little that the host needs of each frame, gathered on the device so that it comes back in a few copies."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..runtime.downloads import download, to_bytes
from .cropping import DeviceCrop
from .motion import MotionState
from .things import Things

SUMMARY = ("age", "miss", "copy_miss", "feature_rank")


class Digest(NamedTuple):
    summary: Tensor  # SUMMARY
    thumbnail: Tensor
    travel: Tensor
    surprise: Tensor  # Of the forecast's error.


def feature_rank(features: Tensor) -> Tensor:
    """How many directions the features use: (Σλ)² / Σλ² over the eigenvalues of their second moments."""
    cells = features[0, :, ::2, ::2].flatten(1)
    moments = (cells @ (cells.T / cells.shape[1])).float()
    return moments.diagonal().sum().square() / (moments.square().sum() + 1e-12)


def make_digest(motion: MotionState, misses: Tensor, surprise: Tensor, things: Things) -> Digest:
    summary = [
        motion.age,
        *(misses.mean((0, 2, 3)) / 3),
        feature_rank(things.features),
    ]
    return Digest(torch.stack(summary), things.thumbnail[0], things.travel[0], surprise[0, 0])


class HostDigest:
    """A frame's digest and crop on their way to the host. Reading one waits for it."""

    def __init__(self, digest: Digest, crop: DeviceCrop) -> None:
        self._arrays = download(*digest, *crop)

    @cached_property
    def summary(self) -> dict[str, float]:
        return dict(zip(SUMMARY, self._arrays()[0].tolist(), strict=True))

    @cached_property
    def thumbnail(self) -> np.ndarray:
        return to_bytes(self._arrays()[1])

    @cached_property
    def travel(self) -> np.ndarray:
        """2×H×W: the flow on the appearance grid, in cells."""
        return self._arrays()[2].copy()  # It may outlive many downloads.

    @property
    def surprise(self) -> np.ndarray:
        return self._arrays()[3]

    @property
    def crop(self) -> tuple[np.ndarray, np.ndarray]:
        *_, pictures, cells = self._arrays()
        return pictures, cells
