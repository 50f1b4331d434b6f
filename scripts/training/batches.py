"""A slowly renewed pool of clips, since a clip costs more to render than to flip and recolour."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from .clips import Clip, Studio


class Pool:
    def __init__(self, studio: Studio, render: Callable[[], Clip], capacity: int) -> None:
        self.studio, self.render, self.capacity = studio, render, capacity
        self.clips = [render() for _ in range(capacity // 8)]

    def batch(self, size: int) -> tuple[Tensor, Tensor, Tensor]:
        """Pictures (T×N×3×H×W, 0 to 1), flows ((T − 1)×N×2×H×W) and things (T×N×1×H×W)."""
        rng = self.studio.rng
        if rng.random() < 0.05:
            self.studio.renew()
        self.clips = [*self.clips[1 - self.capacity :], self.render()]
        views = [self._view(self.clips[i]) for i in rng.integers(len(self.clips), size=size)]
        frames, flows, things = (
            torch.from_numpy(np.stack(part, 1)).permute(0, 1, 4, 2, 3).contiguous() for part in zip(*views, strict=True)
        )
        return frames / 255, flows, things

    def _view(self, clip: Clip) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        rng = self.studio.rng
        across, down = rng.choice([-1, 1], 2)
        frames, flows, things = (x[:, ::down, ::across] for x in (clip.frames, clip.flows, clip.things[..., None]))
        colours = rng.permutation(3) if rng.random() < 0.93 else [1, 1, 1]
        return frames[..., colours], flows * np.array([across, down], np.float32), things
