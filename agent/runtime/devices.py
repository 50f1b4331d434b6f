"""Choosing where to compute, and how."""

import torch

from .engines import Engine, Lanes
from .graphs import Graphs


def engine_for(device: torch.device) -> Engine:
    return {"cpu": Lanes, "cuda": Graphs}.get(device.type, Engine)(device)


def pick_device(name: "str | torch.device" = "auto") -> torch.device:
    """`auto` is CUDA, then MPS, then the CPU."""
    counts = {"cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available()), "cpu": 1}
    kind, colon, index = str(name).partition(":")
    if str(name) == "auto":
        return torch.device(next(kind for kind, count in counts.items() if count))
    if kind not in counts or (colon and not index.isdecimal()):
        raise ValueError(f"device must be auto, cpu, cuda, cuda:N or mps, got {str(name)!r}")
    if int(index or 0) >= counts[kind]:
        raise ValueError(
            f"device {str(name)!r} is not available: PyTorch {torch.__version__} finds {counts[kind]} of that kind"
        )
    return torch.device(kind, int(index)) if index else torch.device(kind)
