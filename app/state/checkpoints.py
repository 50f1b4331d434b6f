"""What one stream has learned, on disk.

Checkpoints take turns in two slots, so the last good one is never the one being written. A slot holds the
weights and labels, and lists the records (remembered and clicked frames) that it needs. Each record is a
file that is written once. Every write is atomic.
"""

import json
import re
import shutil
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ownflow.agent.checkpoint import Checkpoint, CheckpointError, write_atomically

_RECORD_ID = re.compile(r"[a-z0-9-]{1,100}")
_SLOTS = ("checkpoint-a", "checkpoint-b")


@dataclass
class Found:
    """The readable checkpoints, newest first, and what was wrong with any file that was not."""

    checkpoints: list[Checkpoint] = field(default_factory=list)
    damage: list[str] = field(default_factory=list)


class CheckpointStore:
    """Blocking, and for one thread at a time."""

    def __init__(self, folder: Path, set_aside: Callable[[Path], Path]) -> None:
        self._folder = folder
        self._set_aside = set_aside
        self._generation = 0
        self._needed: dict[str, frozenset[str]] = {}

    @property
    def records(self) -> frozenset[str]:
        """The ids in the newest checkpoint. `save` does not look at the content of these."""
        return self._needed.get(_slot(self._generation), frozenset())

    def load(self) -> Found:
        found = Found()
        for draft in self._folder.rglob(".draft-*"):
            draft.unlink()
        slots = [part for name in _SLOTS if (part := self._read(name, found.damage))]
        slots.sort(key=lambda part: part.meta["generation"], reverse=True)
        self._generation = slots[0].meta["generation"] if slots else 0
        self._needed = {_slot(part.meta["generation"]): frozenset(part.meta["records"]) for part in slots}
        optimiser = self._read("optimiser", found.damage)
        records = {}
        for key in frozenset().union(*self._needed.values()):
            if record := self._read(f"records/{key}", found.damage, required=True):
                records[key] = record.weights
        for part in slots:
            own = {key: records[key] for key in part.meta["records"] if key in records}
            moments = optimiser.weights if optimiser else {}
            found.checkpoints.append(Checkpoint(part.meta["agent"], part.weights, moments, part.given, own))
        return found

    def save(self, checkpoint: Checkpoint, *, both_slots: bool) -> None:
        """`both_slots` is for a change that the user made, which must outlive damage to either slot.

        An empty `optimiser` leaves the stored one in place.
        """
        _check(checkpoint)
        for folder in (self._folder.parent, self._folder, self._folder / "records"):
            folder.mkdir(0o700, exist_ok=True)
        try:
            for key in checkpoint.records.keys() - self.records:
                self._write(f"records/{key}", Checkpoint({}, checkpoint.records[key]))
            if checkpoint.optimiser:
                self._write("optimiser", Checkpoint({}, checkpoint.optimiser))
            for _ in range(2 if both_slots else 1):
                generation = self._generation + 1
                meta = {
                    "generation": generation,
                    "records": list(checkpoint.records),
                    "agent": checkpoint.meta,
                }
                self._write(_slot(generation), Checkpoint(meta, checkpoint.weights, given=checkpoint.given))
                self._generation = generation
                self._needed[_slot(generation)] = frozenset(checkpoint.records)
        finally:
            self._prune()

    def start_over(self, checkpoint: Checkpoint) -> Path | None:
        """Store `checkpoint` whole, and only then set the old state aside. Returns where that went."""
        incoming = CheckpointStore(self._folder.with_name("incoming"), self._set_aside)
        shutil.rmtree(incoming._folder, ignore_errors=True)
        try:
            incoming.save(checkpoint, both_slots=True)
            old = self.set_aside()
            incoming._folder.rename(self._folder)
        finally:
            shutil.rmtree(incoming._folder, ignore_errors=True)
        self._generation, self._needed = incoming._generation, incoming._needed
        return old

    def set_aside(self) -> Path | None:
        old = self._set_aside(self._folder) if self._folder.exists() else None
        self._generation, self._needed = 0, {}
        return old

    def _write(self, name: str, part: Checkpoint) -> None:
        sealed = replace(part, meta={**part.meta, "crc32": _crc(part)})
        write_atomically(self._folder / f"{name}.safetensors", sealed.to_bytes())

    def _read(self, name: str, damage: list[str], *, required: bool = False) -> Checkpoint | None:
        path = self._folder / f"{name}.safetensors"
        try:
            part = Checkpoint.from_bytes(path.read_bytes())
            if part.meta.get("crc32") != _crc(part):
                raise CheckpointError("its checksum does not match")
        except FileNotFoundError:
            if required:
                damage.append(f"{path.name} is missing")
            return None
        except CheckpointError as error:
            damage.append(f"{path.name} is damaged ({error})")
            return None
        return part

    def _prune(self) -> None:
        needed = frozenset().union(*self._needed.values())
        for path in (self._folder / "records").iterdir():
            if path.stem not in needed:
                path.unlink()


def _slot(generation: int) -> str:
    return _SLOTS[generation % 2]


def _crc(part: Checkpoint) -> int:
    meta = {key: value for key, value in part.meta.items() if key != "crc32"}
    crc = zlib.crc32(json.dumps([meta, part.given]).encode())
    for name in sorted(part.weights):
        crc = zlib.crc32(part.weights[name].tobytes(), crc)
    return crc


def _check(checkpoint: Checkpoint) -> None:
    for key in checkpoint.records:
        if not _RECORD_ID.fullmatch(key):
            raise CheckpointError(f"a record's id must match {_RECORD_ID.pattern}, got {key[:100]!r}")
    parts: list[Mapping[str, np.ndarray]] = [checkpoint.weights, checkpoint.optimiser]
    for part in [*parts, *checkpoint.records.values()]:
        for name, array in part.items():
            if array.dtype.kind == "f" and not np.isfinite(array).all():
                raise CheckpointError(f"{name!r} holds values that are not finite")
