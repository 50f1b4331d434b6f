"""The process that fuses a pure function's kernels with `torch.compile`'s compiler, into a library of machine code."""

import io
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch import Tensor
from torch._inductor import aoti_compile_and_package
from torch.fx.experimental.proxy_tensor import make_fx

from .engines import MixedPrecision
from .fusing import Fused, load
from .recordings import tensors_in, weights_in, with_tensors

_TOLERANCE = 0.02  # Of each result's mean error, against one more than its mean size.


def export(device: torch.device, function: Callable[..., Any], arguments: Any) -> torch.export.ExportedProgram:
    """The function as one graph, from the arguments' tensors and then the weights to the results' tensors."""

    def flattened(*tensors: Tensor) -> list[Tensor]:
        return [x.contiguous() for x in tensors_in(function(MixedPrecision(device), *with_tensors(arguments, tensors)))]

    examples = *(x.clone() for x in tensors_in(arguments)), *weights_in(arguments)
    with torch.no_grad():
        return torch.export.export(make_fx(flattened)(*examples), examples)


def check(fused: Fused, device: torch.device, function: Callable[..., Any], arguments: Any) -> None:
    """Runs it as a step would, so that a library which fails or errs on this machine never reaches one."""
    inputs = tensors_in(arguments)
    results = fused(inputs)
    if device.type == "cuda":
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            results = fused(inputs)
        graph.replay()
    for result, plain in zip(results, tensors_in(function(MixedPrecision(device), *arguments)), strict=True):
        if not (result - plain).abs().mean() <= _TOLERANCE * (1 + plain.abs().mean()):
            raise ArithmeticError(f"a fused result of shape {tuple(plain.shape)} differs from the plain one")


def _end_with_the_agent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.killpg(0, signal.SIGKILL)


@torch.no_grad()
def main(path: Path) -> None:
    job = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_end_with_the_agent, daemon=True).start()
    os.nice(10)
    device, function, arguments = torch.load(io.BytesIO(job), weights_only=False)
    if device.type == "cuda":
        torch.cuda.set_device(tensors_in(arguments)[0].device)
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, path.name)
        aoti_compile_and_package(export(device, function, arguments), package_path=str(draft))
        check(load(draft, weights_in(arguments), device), device, function, arguments)
        draft.replace(path)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
