"""`metrics.csv` and `tracks.csv`."""

import csv
import io
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ownflow.agent.terms import TERMS, TOTAL

from ..sources import Frame
from ..spreadsheets import as_text
from .staged_file import StagedFile

Row = dict[str, object]

TRACK_COLUMNS = ("frame", "id", "label", "x0", "y0", "x1", "y1", "score")


class Table:
    """It never holds part of a row. Without `columns`, the first row names them."""

    def __init__(self, path: Path, columns: Sequence[str] = ()) -> None:
        self._file, self._columns = StagedFile(path), columns
        if columns:
            self._write([columns])

    def append(self, rows: Sequence[Row]) -> None:
        if not self._columns:
            self._columns = list(rows[0])
            self._write([self._columns])
        self._write([row.get(column, math.nan) for column in self._columns] for row in rows)
        self._file.commit()

    def close(self) -> None:
        self._file.close()

    def _write(self, lines: Iterable[Iterable[object]]) -> None:
        csv.writer(text := io.StringIO()).writerows(lines)
        self._file.write(text.getvalue().encode())


def metrics_row(number: int, frame: Frame, dt: float, gauges: Mapping[str, Mapping[str, float]], learn: bool) -> Row:
    """Losses come from learning, so at a frame that was not learned from they are not numbers."""
    measured = gauges["losses"] if learn and not frame.damaged else {}
    losses = {name: measured.get(name, math.nan) for name in (TOTAL, *TERMS)}
    row: Row = {"frame": number, "time": f"{frame.time:.6f}", "dt": f"{dt:.6f}"}
    row |= {"cut": int(frame.cut), "damaged": int(frame.damaged)}
    return row | {name: f"{value:.6g}" for name, value in {**losses, **gauges["health"]}.items() if name not in row}


def track_row(number: int, track: Mapping[str, Any]) -> Row:
    box = (f"{edge:.1f}" for edge in track["box"])
    values = (number, track["id"], as_text(track["label"] or ""), *box, f"{track['score']:.3f}")
    return dict(zip(TRACK_COLUMNS, values, strict=True))
