"""Fuses a pure function's kernels with `torch.compile`'s compiler, in another process, so that no step waits for it.

The result is a library of machine code, which is kept on disk and loads in a moment.
"""

import hashlib
import logging
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves, tree_map_only

from .engines import Engine
from .recordings import tensors_in, weights_in, with_tensors

T = TypeVar("T")
_PATIENCE = 1000  # Calls. A shorter run would be over before the compiler is.
_log = logging.getLogger("ownflow")


class MixedPrecision(Engine):
    """Inference's networks run in float16. Learning's are too small to repay the conversions."""

    def infer(self, function: Callable[..., T], *arguments: Any) -> T:
        with torch.autocast("cuda", torch.float16, self.device.type == "cuda", cache_enabled=False):
            return super().infer(function, *arguments)


class Fusion:
    """Of `function(engine, *arguments)`, for contiguous tensors of these shapes."""

    def __init__(self, device: torch.device, function: Callable[..., Any], arguments: Any) -> None:
        self._device, self._job, self._weights = device, (function, arguments), weights_in(arguments)
        self._path = Path(torch.hub.get_dir()).with_name("ownflow") / f"{_fingerprint(device, function, arguments)}.pt2"
        self.pending, self._calls = True, 0
        self._compiler: subprocess.Popen[bytes] | None = None

    def poll(self) -> Callable[[list[Tensor]], list[Tensor]] | None:
        """For each call of the function. Returns it fused, from tensors to tensors, once that exists."""
        self._calls += 1
        if self._calls == _PATIENCE and not self._path.exists():
            self._start()
        elif self._calls in (1, _PATIENCE) or (self._compiler and self._compiler.poll() is not None):
            self._finish()
            self.pending = self._calls < _PATIENCE and not self._path.exists()
            return self._load() if self._path.exists() else None
        return None

    def _start(self) -> None:
        self._folder = TemporaryDirectory(prefix="ownflow-")
        job = Path(self._folder.name, "job")
        shapes = tree_map_only(Tensor, lambda x: torch.zeros((), dtype=x.dtype).expand(x.shape), self._job)
        torch.save((self._device, *shapes), job)
        command = [sys.executable, "-P", "-c", f"import {__name__} as fusing; fusing.main()", str(job), str(self._path)]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        with job.with_name("log").open("wb") as log:
            self._compiler = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=log, stderr=log, env=environment, start_new_session=True
            )

    def _finish(self) -> None:
        if self._compiler:
            self._compiler.communicate()
            if self._compiler.returncode:
                lines = Path(self._folder.name, "log").read_text(errors="replace").splitlines()
                cause = next((line for line in reversed(lines) if "Error" in line), "the compiler was stopped")
                _log.warning("The GPU's kernels stay unfused, which is slower: %.300s", cause)
            self._folder.cleanup()
            self._compiler = None

    def _load(self) -> Callable[[list[Tensor]], list[Tensor]]:
        index = torch.cuda.current_device() if self._device.type == "cuda" else -1
        library = torch._C._aoti.AOTIModelPackageLoader(str(self._path), "model", True, 1, index)
        return lambda tensors: library.run([*tensors, *self._weights])


def _fingerprint(device: torch.device, function: Callable[..., Any], arguments: Any) -> str:
    """Of all that the machine code depends on."""
    leaves = tree_map_only(Tensor, lambda x: (x.shape, x.dtype), arguments)
    layouts = [(x.stride(), x.storage_offset()) for x in weights_in(arguments)]
    chip = torch.cuda.get_device_name(device) if device.type == "cuda" else ""
    facts = [torch.__version__, chip, torch.backends.cpu.get_cpu_capability(), function.__name__, layouts]
    facts += [leaf for leaf in tree_leaves(leaves) if not isinstance(leaf, nn.Module)]
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    return hashlib.sha256(repr(facts).encode() + sources).hexdigest()[:32]


def export(device: torch.device, function: Callable[..., Any], arguments: Any) -> "torch.export.ExportedProgram":
    """The function as one graph, from the arguments' tensors and then the weights to the results' tensors."""
    from torch.fx.experimental.proxy_tensor import make_fx

    def flattened(*tensors: Tensor) -> list[Tensor]:
        return [x.contiguous() for x in tensors_in(function(MixedPrecision(device), *with_tensors(arguments, tensors)))]

    ones = [torch.ones(x.shape, dtype=x.dtype, device=device) for x in tensors_in(arguments)]
    examples = *ones, *weights_in(arguments)
    with torch.no_grad():
        return torch.export.export(make_fx(flattened)(*examples), examples)


def main() -> None:
    """The compiler's process. It ends with the agent's, whose end closes its input."""

    def watch() -> None:
        os.read(sys.stdin.fileno(), 1)
        os.killpg(0, signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()
    os.nice(10)
    from torch._inductor import aoti_compile_and_package

    program, path = export(*torch.load(sys.argv[1], weights_only=False)), Path(sys.argv[2])
    path.parent.mkdir(parents=True, exist_ok=True)
    with torch.no_grad():
        draft = aoti_compile_and_package(program, package_path=str(path.with_suffix(f".{os.getpid()}.pt2")))
    Path(draft).replace(path)
