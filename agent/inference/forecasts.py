"""A frame's forecasts, painted long after its step. What they are made of is quicker to keep than they are to paint."""

from collections.abc import Mapping

import numpy as np
import torch

from ..models.predictor import Pictures, render_ahead
from ..runtime.devices import exclusive
from ..runtime.downloads import download_interleaved
from .state import FrameState


def makings(state: FrameState) -> dict[str, np.ndarray]:
    """Channels last, on the padded frame's grids. The pictures are uint8."""
    pictures = state.motion.pictures._asdict()
    parts = pictures | {"plan": state.prediction.plan, "camera": state.motion.camera}
    with exclusive(state.prediction.plan.device):
        return {name: download_interleaved(x[0].detach(), as_bytes=name in pictures)() for name, x in parts.items()}


@torch.no_grad()
def repaint(parts: Mapping[str, np.ndarray], horizon: int) -> np.ndarray:
    """The padded forecast as H×W×3 uint8, for a `horizon` above 1."""
    tensors = {name: torch.tensor(array).permute(2, 0, 1)[None].contiguous() for name, array in parts.items()}
    pictures = Pictures(*(tensors[name] / 255 for name in Pictures._fields))
    forecast = render_ahead(pictures, tensors["plan"], tensors["camera"], horizon).clamp(0, 1)
    return download_interleaved(forecast[0], as_bytes=True)()
