"""What the accuracy benchmarks share: options, new agents, input files and a table that prints as it goes."""

import argparse
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import av
import cv2
import numpy as np

import ownflow.agent
from ownflow.agent.scenes.stage import Size

if TYPE_CHECKING:
    from ownflow.agent import Agent

Maker = Callable[..., "Agent"]  # Takes the keyword arguments of `Agent`.
Step = Callable[..., Mapping[str, np.ndarray]]  # `Agent.step`, perhaps with `learn` fixed.


class Options(argparse.ArgumentParser):
    def __init__(self, description: str | None) -> None:
        super().__init__(description=description, formatter_class=_Help)
        self.add_argument("--device", default="auto", help="where the agents run")

    def data(self) -> None:
        self.add_argument("data", type=_folder, help="the folder that holds flow/, clips/ and objects/")

    def subset(self, flag: str, names: Collection[str], default: Collection[str] | None = None) -> None:
        self.add_argument(flag, nargs="+", choices=list(names), default=list(default or names), help="to run")

    def count(self, flag: str, default: int, meaning: str, least: int = 8) -> None:
        def count(text: str) -> int:
            if int(text) < least:
                raise argparse.ArgumentTypeError(f"expected at least {least}, got {text}")
            return int(text)

        self.add_argument(flag, type=count, default=default, help=meaning)

    def seeds(self, count: int) -> None:
        self.add_argument("--seeds", nargs="+", type=int, default=list(range(count)), help="of the scenes")


class _Help(argparse.RawDescriptionHelpFormatter, argparse.ArgumentDefaultsHelpFormatter):
    pass


def _folder(text: str) -> Path:
    if not Path(text).is_dir():
        raise argparse.ArgumentTypeError(f"expected a folder, got {text!r}")
    return Path(text)


def find(folder: Path, pattern: str) -> list[Path]:
    if not (paths := sorted(folder.glob(pattern))):
        raise SystemExit(f"Expected {pattern} in {folder}, and found none.")
    return paths


def maker(device: str) -> Maker:
    return partial(ownflow.agent.Agent, device=device)


def read_video(path: Path, size: Size | None = None, limit: int | None = None) -> Iterator[np.ndarray]:
    """RGB frames, shrunk by area averaging."""
    with av.open(str(path)) as container:
        for picture in islice(container.decode(video=0), limit):
            frame = picture.to_ndarray(format="rgb24")
            yield frame if size is None else cv2.resize(frame, size, interpolation=cv2.INTER_AREA)


class Table:
    """A Markdown table. Each row is printed at once, and the first one sets the columns."""

    def __init__(self, title: str, digits: int = 3) -> None:
        self._title, self._digits = title, digits
        self._rows: list[tuple[str, Mapping[str, float]]] = []
        self._columns: list[str] = []

    def add(self, name: str, figures: Mapping[str, float], group: str = "") -> None:
        self._rows.append((group, figures))
        self._print(f"{name}, {group}" if group else name, figures)

    def means(self) -> None:
        """Prints the mean of each group that has several rows."""
        for group in dict.fromkeys(group for group, _ in self._rows):
            rows = [figures for other, figures in self._rows if other == group]
            if len(rows) > 1:
                means = {column: float(np.mean([row[column] for row in rows])) for column in rows[0]}
                self._print(f"mean, {group}" if group else "mean", means)

    def _print(self, name: str, figures: Mapping[str, float]) -> None:
        if not self._columns:
            self._columns = list(figures)
            print(f"\n{self._title}\n")
            self._line("", self._columns)
            self._line("-" * 30, ["-" * max(len(column) - 1, 6) + ":" for column in self._columns])
        self._line(name, [f"{figures[column]:.{self._digits}f}" for column in self._columns])

    def _line(self, name: str, cells: list[str]) -> None:
        padded = [cell.rjust(max(len(column), 7)) for cell, column in zip(cells, self._columns, strict=True)]
        print(f"| {name:30} | {' | '.join(padded)} |", flush=True)
