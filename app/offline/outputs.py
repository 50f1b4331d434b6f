"""The three files of a run, kept at the same length and written while the learner takes the next frame."""

import csv
import os
import shutil
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, Self

import av
import numpy as np

from ownflow.agent import FieldSpec

from ..errors import UserError
from ..pipeline import Step
from ..sources import Frame, Size
from .fields_file import FieldsFile
from .overlay import OverlayVideo

NAMES = ("fields.h5", "overlay.mp4", "metrics.csv")
RESERVE = 64 * 2**20  # Bytes left free, since HDF5 cannot close a file on a full disk.

_FLUSH_SECONDS = 1.0


def check_folder(folder: Path, source: Path, overwrite: bool) -> None:
    earlier = [folder / name for name in NAMES if os.path.lexists(folder / name)]
    if any(path.resolve() == source for path in earlier):
        raise UserError(f"the output would replace the input {source.name}: choose another --out")
    if earlier and not overwrite:
        names = ", ".join(path.name for path in earlier)
        raise UserError(f"{folder} already holds {names}: choose another --out, or pass --overwrite")


class Outputs:
    """Entering replaces earlier files. `about` is stored with the fields."""

    def __init__(self, folder: Path, specs: Sequence[FieldSpec], size: Size, about: Mapping[str, Any]) -> None:
        self.count = 0
        self._folder, self._specs, self._size, self._about = folder, specs, size, about
        self._pending: Future[None] | None = None
        self._table: csv.DictWriter[str] | None = None
        self._flushed = 0.0

    def __enter__(self) -> Self:
        fields, overlay, metrics = paths = [self._folder / name for name in NAMES]
        with self._explained(), ExitStack() as stack:
            self._folder.mkdir(parents=True, exist_ok=True)
            for path in paths:  # A program that has an earlier file open keeps it.
                path.unlink(missing_ok=True)
            self._metrics = stack.enter_context(metrics.open("x", newline="", encoding="utf-8"))
            self._fields = stack.enter_context(closing(FieldsFile(fields, self._specs, self._size, self._about)))
            self._overlay = stack.enter_context(closing(OverlayVideo(overlay, self._specs, self._size)))
            self._thread = stack.enter_context(ThreadPoolExecutor(1))
            self._files = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        with self._explained(), self._files:
            self._finish()

    def write(self, frame: Frame, step: Step, gauges: Mapping[str, Mapping[str, float]]) -> None:
        arrays = {spec.name: step.fields[spec.name] for spec in self._specs}
        row = {"time": f"{frame.time:.6f}", "dt": f"{step.dt:.6f}", "cut": f"{frame.cut:d}"}
        row["damaged"] = f"{frame.damaged:d}"
        row |= {name: f"{value:.6g}" for group in gauges.values() for name, value in group.items()}
        with self._explained():
            self._finish()
        self._pending = self._thread.submit(self._write, frame, arrays, row)

    def _finish(self) -> None:
        pending, self._pending = self._pending, None
        if pending:
            pending.result()

    def _write(self, frame: Frame, arrays: Mapping[str, np.ndarray], row: Mapping[str, str]) -> None:
        if shutil.disk_usage(self._folder).free < RESERVE + sum(array.nbytes for array in arrays.values()):
            raise UserError(
                f"the disk of {self._folder} is nearly full, so the run stopped. The first {self.count} "
                "frames are readable; fewer --fields or a smaller --size need less room"
            )
        self._fields.append(arrays)
        self._overlay.append(frame, arrays)
        if self._table is None:
            self._table = csv.DictWriter(self._metrics, ["frame", *row], extrasaction="ignore")
            self._table.writeheader()
        self._table.writerow({"frame": self.count, **row})
        self.count += 1
        if time.monotonic() - self._flushed > _FLUSH_SECONDS:
            self._fields.flush()
            self._metrics.flush()
            self._flushed = time.monotonic()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, av.FFmpegError) as error:
            cause = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else error
            if isinstance(error, FileExistsError | NotADirectoryError):
                cause = "a file is in the way"
            raise UserError(f"cannot write to {self._folder}: {cause}") from None
