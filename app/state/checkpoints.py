"""What one stream has learned, on disk.

Checkpoints take turns in two slots, so the last good one is never the one being written. A slot holds the
weights and labels, and lists the records (remembered and clicked frames) that it needs. Each record is a
file that is written once. Every write is atomic.
"""

import errno
import json
import os
import re
import shutil
import tempfile
import zlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from ownflow.agent.checkpoint import Checkpoint, CheckpointError, write_atomically

from .set_aside import SetAside

_RECORD_ID = re.compile(r"[a-z0-9-]{1,100}")
_SLOTS = ("checkpoint-a", "checkpoint-b")
_POINTER = "previous.json"
_ROOM_BYTES = 64 << 20  # A whole state, with all its records.


@dataclass
class Found:
    """The readable checkpoints, newest first, and what was wrong with any file that was not."""

    checkpoints: list[Checkpoint] = field(default_factory=list)
    damage: list[str] = field(default_factory=list)


class Previous(BaseModel):
    """The state that the last reset or upload displaced."""

    steps: int
    labels: list[str]
    at: float


class _Pointer(BaseModel):
    format: Literal[1] = 1
    folder: str = Field(pattern=r"^[^/\\]+$")
    previous: Previous


class CheckpointStore:
    """Blocking, and for one thread at a time."""

    def __init__(self, folder: Path, aside: SetAside) -> None:
        self.previous: Previous | None = None
        self._folder = folder
        self._incoming = folder.with_name("incoming")
        self._aside = aside
        self._generation = 0
        self._needed: dict[str, frozenset[str]] = {}

    @property
    def records(self) -> frozenset[str]:
        """The ids in the newest checkpoint. `save` does not look at the content of these."""
        return self._needed.get(_slot(self._generation), frozenset())

    def load(self) -> Found:
        found = Found()
        slots = self._slots(found.damage)
        self.previous = pointer.previous if (pointer := self._pointer()) else None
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

    def newest(self) -> Checkpoint | None:
        """The newest readable slot alone, without the records and the optimiser."""
        slots = self._slots([])
        return Checkpoint(slots[0].meta["agent"], slots[0].weights, given=slots[0].given) if slots else None

    def load_previous(self) -> Checkpoint | None:
        pointer = self._pointer()
        found = self._displaced(self._aside.root / pointer.folder).load() if pointer else Found()
        return next(iter(found.checkpoints), None)

    def displaced(self) -> list[CheckpointStore]:
        """Each earlier state of this stream that was set aside."""
        return [self._displaced(folder) for folder in self._aside.folders()]

    def check_room(self) -> None:
        """Raises what a save would on a full or locked disk, and writes nothing."""
        self._make_folders()
        with tempfile.TemporaryFile(dir=self._folder, prefix=".draft-") as trial:
            if shutil.disk_usage(self._folder).free < _ROOM_BYTES:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            trial.truncate(max((path.stat().st_size for path in self._folder.glob("checkpoint-*")), default=0))

    def save(self, checkpoint: Checkpoint, *, both_slots: bool) -> bool:
        """`both_slots` is for a change that the user made, which should outlive damage to either slot.

        Once one slot is written the change stands, so a failure at the second only makes the answer False.
        An empty `optimiser` leaves the stored one in place.
        """
        _check(checkpoint)
        self._make_folders()
        try:
            for key in checkpoint.records.keys() - self.records:
                self._write(f"records/{key}", Checkpoint({}, checkpoint.records[key]))
            if checkpoint.optimiser:
                self._write("optimiser", Checkpoint({}, checkpoint.optimiser))
            self._write_slot(checkpoint)
            try:
                if both_slots:
                    self._write_slot(checkpoint)
            except OSError:
                return False
            return True
        finally:
            self._prune()

    def start_over(self, checkpoint: Checkpoint, previous: Previous | None = None) -> Path | None:
        """Store `checkpoint` whole, and only then set the old state aside. Returns where that went."""
        incoming, old = CheckpointStore(self._incoming, self._aside), None
        shutil.rmtree(self._incoming, ignore_errors=True)
        try:
            incoming.save(checkpoint, both_slots=True)
            if self._folder.exists():
                old = self._aside.new_folder() / self._folder.name
                if previous:
                    pointer = _Pointer(folder=old.parent.name, previous=previous)
                    write_atomically(self._incoming / _POINTER, pointer.model_dump_json().encode())
                self._folder.rename(old)
            self._incoming.rename(self._folder)  # After a kill just before this, `_slots` does it.
        except OSError:
            if old and old.exists():
                old.rename(self._folder)
            shutil.rmtree(self._incoming, ignore_errors=True)
            raise
        self._generation, self._needed = incoming._generation, incoming._needed
        self.previous = previous if old else None
        return old

    def _displaced(self, folder: Path) -> CheckpointStore:
        return CheckpointStore(folder / self._folder.name, self._aside)

    def _slots(self, damage: list[str]) -> list[Checkpoint]:
        """Newest first, after clearing up what a kill left half done."""
        if self._incoming.exists() and not self._folder.exists():
            self._incoming.rename(self._folder)
        shutil.rmtree(self._incoming, ignore_errors=True)
        for draft in self._folder.rglob(".draft-*"):
            with suppress(OSError):
                draft.unlink()
        slots = [part for name in _SLOTS if (part := self._read(name, damage))]
        return sorted(slots, key=lambda part: part.meta["generation"], reverse=True)

    def _pointer(self) -> _Pointer | None:
        try:
            pointer = _Pointer.model_validate_json((self._folder / _POINTER).read_bytes())
        except OSError, ValidationError:
            return None
        return pointer if (self._aside.root / pointer.folder).exists() else None

    def _make_folders(self) -> None:
        for folder in (self._folder.parent, self._folder, self._folder / "records"):
            folder.mkdir(0o700, exist_ok=True)

    def _write_slot(self, checkpoint: Checkpoint) -> None:
        generation = self._generation + 1
        meta = {"generation": generation, "records": list(checkpoint.records), "agent": checkpoint.meta}
        self._write(_slot(generation), Checkpoint(meta, checkpoint.weights, given=checkpoint.given))
        self._generation = generation
        self._needed[_slot(generation)] = frozenset(checkpoint.records)

    def _write(self, name: str, part: Checkpoint) -> None:
        sealed = replace(part, meta={**part.meta, "crc32": _crc(part)}).to_bytes()
        write_atomically(self._folder / f"{name}.safetensors", sealed)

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
        except OSError as error:
            if error.errno != errno.EIO:  # A bad sector is damage. A lack of rights or handles will pass.
                raise
            damage.append(f"{path.name} is damaged ({error.strerror})")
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
