"""Has `compiler.py` fuse a function's kernels in the background, so that no step waits. The result is kept on disk."""

import hashlib
import io
import logging
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves, tree_map_only

from .recordings import weights_in

Fused = Callable[[list[Tensor]], list[Tensor]]
_PATIENCE = 1000  # Calls. A shorter run would be over before the compiler is.
_log = logging.getLogger("ownflow")


class Fusion:
    """Of `function(engine, *arguments)`, for contiguous tensors of these shapes. Their latest values test it."""

    def __init__(self, device: torch.device, function: Callable[..., Any], arguments: Any) -> None:
        self._job = device, function, arguments
        self._path = Path(torch.hub.get_dir()).with_name("ownflow") / f"{_fingerprint(*self._job)}.pt2"
        self.pending, self._calls = True, 0
        self._compiler: threading.Thread | None = None

    def poll(self) -> Fused | None:
        """For each call of the function, while `pending`. Returns it fused, once that exists."""
        self._calls += 1
        if self._calls not in (1, _PATIENCE) and (self._compiler is None or self._compiler.is_alive()):
            return None
        if self._path.exists():
            self.pending = False
            return load(self._path, weights_in(self._job[2]), self._job[0])
        if self._calls == _PATIENCE:
            device, function, arguments = self._job  # Views of one buffer could not be saved with their several types.
            torch.save((device, function, tree_map_only(Tensor, Tensor.clone, arguments)), job := io.BytesIO())
            self._compiler = threading.Thread(target=_compile, args=(job.getvalue(), self._path), daemon=True)
            self._compiler.start()
        self.pending = self._calls <= _PATIENCE
        return None


def _compile(job: bytes, path: Path) -> None:
    """The job holds pictures, so it goes through a pipe. That stays open, and its end tells of this process's."""
    command = [sys.executable, "-P", "-m", f"{__package__}.compiler", str(path)]
    options: dict[str, Any] = {"env": os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}, "start_new_session": True}
    with TemporaryFile() as log:
        compiler = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=log, stderr=log, **options)
        assert compiler.stdin
        with suppress(BrokenPipeError), compiler.stdin:
            pickle.dump(job, compiler.stdin)
            compiler.stdin.flush()
            compiler.wait()
        if compiler.wait():
            log.seek(0)
            errors = [line for line in log.read().decode(errors="replace").splitlines() if "Error" in line]
            _log.warning("The GPU's kernels stay unfused, which is slower: %.300s", (errors or ["it was stopped"])[-1])


def load(path: Path, weights: list[Tensor], device: torch.device) -> Fused:
    index = torch.cuda.current_device() if device.type == "cuda" else -1
    library = torch._C._aoti.AOTIModelPackageLoader(str(path), "model", True, 1, index)
    return lambda tensors: library.run([*tensors, *weights])


def _fingerprint(device: torch.device, function: Callable[..., Any], arguments: Any) -> str:
    """Of all that the machine code depends on."""
    leaves = tree_map_only(Tensor, lambda x: (x.shape, x.dtype), arguments)
    layouts = [(x.stride(), x.storage_offset()) for x in weights_in(arguments)]
    chip = torch.cuda.get_device_name(device) if device.type == "cuda" else ""
    facts = [torch.__version__, chip, torch.backends.cpu.get_cpu_capability(), function.__name__, layouts]
    facts += [leaf for leaf in tree_leaves(leaves) if not isinstance(leaf, nn.Module)]
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    return hashlib.sha256(repr(facts).encode() + sources).hexdigest()[:32]
