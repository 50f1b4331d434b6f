"""What an agent has learned and been given, as plain arrays, and its safetensors file."""

import json
import os
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors
import safetensors.numpy

FORMAT = 2  # `migrations.py` brings earlier ones up to it.
LARGEST_COUNT = 2**53  # Of steps: the last integer that every reader of JSON holds exactly.

Arrays = Mapping[str, np.ndarray]


class CheckpointError(ValueError):
    """A checkpoint is damaged, foreign or from a newer release."""


@dataclass(frozen=True)
class Checkpoint:
    """A copy that later steps leave alone, so any thread may write it.

    `meta` is JSON: the network's configuration, the step count and the tuning. `weights` holds the network
    and `optimiser` the optimiser's state; both change at every step. What came from the user stands apart:
    `given` is JSON (labels, clicks, ignored regions) and `records` holds remembered and clicked frames. A
    record's id matches `[a-z0-9-]+` and its content never changes, so a store need only write new ids.
    """

    meta: Mapping[str, Any]
    weights: Arrays
    optimiser: Arrays = field(default_factory=dict)
    given: Mapping[str, Any] = field(default_factory=dict)
    records: Mapping[str, Arrays] = field(default_factory=dict)

    @property
    def steps(self) -> int:
        if type(steps := self.meta.get("steps")) is not int or not 0 <= steps <= LARGEST_COUNT:
            raise CheckpointError(f"the checkpoint's steps must be from 0 to {LARGEST_COUNT}, got {steps!r:.40}")
        return steps

    def weights_only(self) -> Self:
        """Without pictures, labels or optimiser state: the form to share."""
        return replace(self, optimiser={}, given={}, records={})

    def to_bytes(self) -> bytes:
        sections = {"weights": self.weights, "optimiser": self.optimiser}
        sections |= {f"records/{key}": record for key, record in self.records.items()}
        arrays = {f"{s}/{name}": np.asarray(a, order="C") for s, part in sections.items() for name, a in part.items()}
        header = json.dumps({"format": FORMAT, "meta": self.meta, "given": self.given})
        return safetensors.numpy.save({**arrays, "ownflow": np.frombuffer(header.encode(), np.uint8)})

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Checks the container. `Agent.restore` checks that the content fits the network."""
        try:
            arrays = safetensors.numpy.load(data)
        except (safetensors.SafetensorError, KeyError, TypeError) as error:
            raise CheckpointError(f"not a readable safetensors file: {error}") from None
        try:
            header = json.loads(arrays.pop("ownflow").tobytes())
            version, meta, given = int(header["format"]), dict(header["meta"]), dict(header["given"])
        except (KeyError, TypeError, ValueError, OverflowError, RecursionError):
            raise CheckpointError("a safetensors file, but not an ownflow checkpoint") from None
        if not 1 <= version <= FORMAT:
            raise CheckpointError(f"the checkpoint has format {version}; this release reads 1 to {FORMAT}")
        sections: dict[str, dict[str, np.ndarray]] = {}
        for key, array in arrays.items():
            if not key.startswith("records/") and not is_finite(array):  # A bad record costs only itself, later.
                raise CheckpointError(f"{key!r} holds values that are not finite")
            section, _, name = key.rpartition("/")
            sections.setdefault(section, {})[name] = array
        records = {s.removeprefix("records/"): part for s, part in sections.items() if s.startswith("records/")}
        return cls(meta, sections.get("weights", {}), sections.get("optimiser", {}), given, records)

    def write(self, path: str | os.PathLike[str]) -> None:
        write_atomically(Path(path), self.to_bytes())

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Self:
        try:
            return cls.from_bytes(Path(path).read_bytes())
        except CheckpointError as error:
            raise CheckpointError(f"{path}: {error}") from None


def is_finite(array: np.ndarray) -> bool:
    return array.dtype.kind != "f" or bool(np.isfinite(array).all())


def write_atomically(path: Path, data: bytes) -> None:
    """After a crash or a full disk, `path` holds either all of `data` or what it held before."""
    handle, draft = tempfile.mkstemp(dir=path.parent, prefix=".draft-")
    try:
        with os.fdopen(handle, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(handle)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)
