"""One video's files, kept at the same length and written while the learner takes the next frame."""

import shutil
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from ownflow.agent import CATALOGUE, Fields, FieldSpec

from ..errors import UserError
from ..events.zones import Zone
from ..sources import Frame, Size
from .destination import FIELDS, METRICS, OVERLAY, TRACKS, writing
from .fields_file import FieldsFile
from .overlay import OverlayVideo
from .tables import TRACK_COLUMNS, Row, Table, track_row

RESERVE = 64 * 2**20  # Bytes left free, for the checkpoint and for closing the files.


class _Entry(NamedTuple):
    number: int
    frame: Frame
    arrays: Mapping[str, np.ndarray]
    tracks: Sequence[Mapping[str, Any]]
    metrics: Row


class Outputs:
    """Without `specs` there is no `fields.h5`, and the overlay shows the followed things."""

    def __init__(self, folder: Path, specs: Sequence[FieldSpec], size: Size, zones: Sequence[Zone] = ()) -> None:
        self.count = 0
        self._folder, self._specs, self._size, self._zones = folder, specs, size, zones
        self._shown = specs or [CATALOGUE["instances"]]
        self._pending: Future[None] | None = None

    def __enter__(self) -> Self:
        folder, size = self._folder, self._size
        with ExitStack() as stack:
            self._metrics = stack.enter_context(closing(Table(folder / METRICS)))
            self._tracks = stack.enter_context(closing(Table(folder / TRACKS, TRACK_COLUMNS)))
            self._overlay = stack.enter_context(closing(OverlayVideo(folder / OVERLAY, self._shown, size, self._zones)))
            self._fields = None
            if self._specs:
                self._fields = stack.enter_context(closing(FieldsFile(folder / FIELDS, self._specs, size)))
            self._thread = stack.enter_context(ThreadPoolExecutor(1))
            self._files = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        with self._files:
            self._finish()

    def describe(self, attributes: Mapping[str, Any]) -> None:
        self._finish()
        if self._fields:
            self._fields.describe(attributes)

    def write(self, number: int, frame: Frame, fields: Fields, metrics: Row) -> None:
        entry = _Entry(number, frame, {spec.name: fields[spec.name] for spec in self._shown}, fields.tracks, metrics)
        self._finish()
        self._pending = self._thread.submit(self._write, entry)

    def _finish(self) -> None:
        pending, self._pending = self._pending, None
        if pending:
            pending.result()

    def _write(self, entry: _Entry) -> None:
        """The largest file goes first, so that when it can grow no more, the others end at the same frame."""
        with writing(self._folder):
            free = shutil.disk_usage(self._folder).free
        if free < RESERVE + sum(array.nbytes for array in entry.arrays.values()):
            raise UserError(f"the disk of {self._folder} is nearly full; fewer --fields or a smaller --size need less")
        if self._fields:
            self._fields.append(entry.arrays)
        self._overlay.append(entry.frame, entry.arrays, entry.tracks)
        self._tracks.append([track_row(entry.number, track) for track in entry.tracks])
        self._metrics.append([entry.metrics])
        self.count += 1
