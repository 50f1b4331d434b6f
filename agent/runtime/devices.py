"""Choosing where to compute, and how."""

import shutil
import threading
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import NamedTuple

import torch
import torch.nn.functional as F

from .engines import Engine
from .graphs import Graphs
from .lanes import Lanes

_MPS = threading.RLock()


class Choice(NamedTuple):
    device: torch.device
    notices: list[str]  # Why a GPU was passed over.


def engine_for(device: torch.device, plain: bool = False) -> Engine:
    if plain or device.type == "mps":
        return Engine(device)
    return Graphs(device) if device.type == "cuda" else Lanes(device)


def exclusive(device: torch.device) -> AbstractContextManager[object]:
    """To be held while the device is used. Two threads at once on MPS abort the process (pytorch#197805)."""
    return _MPS if device.type == "mps" else nullcontext()


def pick_device(name: str | torch.device = "auto") -> torch.device:
    """`auto` is the first that works of CUDA, MPS and the CPU."""
    return choose_device(name).device


def choose_device(name: str | torch.device = "auto") -> Choice:
    counts = {"cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available()), "cpu": 1}
    if str(name) == "auto":
        return _first_that_works(
            [f"cuda:{k}" if k else "cuda" for k in range(counts["cuda"])] + ["mps"] * counts["mps"]
        )
    kind, colon, index = str(name).partition(":")
    if kind not in counts or (colon and not index.isdecimal()):
        raise ValueError(f"device must be auto, cpu, cuda, cuda:N or mps, got {str(name)!r}")
    if int(index or 0) >= counts[kind]:
        found = f"PyTorch {torch.__version__} finds {counts[kind]} of that kind"
        raise ValueError(f"device {str(name)!r} is not available: {found}")
    device = torch.device(kind, int(index)) if index else torch.device(kind)
    if kind != "cpu" and (fault := _fault(device)):
        raise ValueError(f"device {str(name)!r} does not work: {fault}")
    return Choice(device, [])


def _first_that_works(names: list[str]) -> Choice:
    notices: list[str] = []
    for device in map(torch.device, names):
        if not (fault := _fault(device)):
            return Choice(device, notices)
        notices.append(f"The GPU {device} is not used, since a trial on it failed: {fault}.")
    if not names and shutil.which("nvidia-smi"):  # PyPI's wheel for Windows has no CUDA.
        cause = "finds no GPU that it can use" if torch.version.cuda else "was built without CUDA"
        notices.append(f"NVIDIA's driver is installed, but PyTorch {torch.__version__} {cause}, so the CPU is used.")
    return Choice(torch.device("cpu"), notices)


@cache
def _fault(device: torch.device) -> str | None:
    """PyTorch also counts GPUs whose driver or chip is too old for it. Only running kernels tells."""
    try:
        with exclusive(device), torch.inference_mode(False), torch.enable_grad():
            _trial(device)
    except Exception as error:
        return f"{type(error).__name__}: {error}".splitlines()[0][:200].rstrip(".")
    return None


def _trial(device: torch.device) -> None:
    """One kernel from each library that a step needs, and the rarest of PyTorch's own, forwards and backwards."""
    x = torch.ones(1, 2, 8, 8, device=device, requires_grad=True)
    field = F.conv2d(x, x.new_ones(2, 2, 3, 3), padding=1) @ x
    positions = field.permute(0, 2, 3, 1).tanh()
    warped = F.grid_sample(field, positions, "bilinear", "border", False)
    drawn = F.grid_sample(x.detach(), positions.detach(), "bicubic", "reflection", False)
    resized = F.interpolate(drawn, (5, 5), mode="bilinear", antialias=True)
    (gradient,) = torch.autograd.grad(warped.sum() + resized.sum(), x)
    if not gradient.isfinite().all():
        raise ArithmeticError("its results are not finite")
