"""How many have crossed each line, and how many are in each area."""

import csv
import io
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from itertools import groupby

from pydantic import BaseModel, Field

from ..spreadsheets import as_text
from .storage.queries import Tally
from .zones import Zone


class Directions(BaseModel):
    left: int = 0
    right: int = 0


class Period(Directions):
    time: float = Field(description="Its start")


class Line(Directions):
    labels: dict[str, Directions] = Field(default={}, description="The share of each named thing")
    periods: list[Period] = Field(default=[], description="With `step`: each period that had a crossing")


class Counts(BaseModel):
    lines: dict[str, Line]
    areas: dict[str, int] = Field(description="The tracks in each one now")


def counts(zones: Sequence[Zone], tallies: Sequence[Tally], occupancy: Mapping[str, int], *, periods: bool) -> Counts:
    """`tallies` are in order of time. A line that was removed is listed if it has any."""
    by_line = defaultdict[str, list[Tally]](list, {zone.name: [] for zone in zones if zone.is_line})
    for tally in tallies:
        by_line[tally.zone].append(tally)
    return Counts(
        lines={name: _line(own, periods) for name, own in by_line.items()},
        areas={zone.name: occupancy.get(zone.name, 0) for zone in zones if not zone.is_line},
    )


def as_csv(tallies: Iterable[Tally]) -> str:
    file = io.StringIO()
    table = csv.writer(file)
    table.writerow(["time", "line", "direction", "label", "count"])
    for time, zone, direction, label, crossings in tallies:
        start = datetime.fromtimestamp(time, UTC).astimezone().isoformat(timespec="seconds")
        table.writerow([start, as_text(zone), direction, as_text(label or ""), crossings])
    return file.getvalue()


def _line(tallies: Sequence[Tally], periods: bool) -> Line:
    labels = sorted({tally.label for tally in tallies if tally.label})
    by_time = groupby(tallies if periods else (), lambda tally: tally.time)
    return Line(
        **_sums(tallies),
        labels={label: Directions(**_sums(each for each in tallies if each.label == label)) for label in labels},
        periods=[Period(time=time, **_sums(group)) for time, group in by_time],
    )


def _sums(tallies: Iterable[Tally]) -> dict[str, int]:
    sums = {"left": 0, "right": 0}
    for tally in tallies:
        sums[tally.direction] += tally.crossings
    return sums
