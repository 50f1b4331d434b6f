"""The loop of `ownflow run`. Everything that can be refused is refused before any file is touched."""

import signal
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from rich import progress
from rich.console import Console

import ownflow.agent
from ownflow.agent import CATALOGUE, FieldSpec

from ..errors import UserError
from ..pipeline import Pipeline, sizing_for
from ..sources import Kind, Picture, Size, Sizing, parse_source
from ..sources.opening import count_pictures, read_pictures
from .outputs import NAMES, Outputs, check_folder

if TYPE_CHECKING:
    from ownflow.agent import Agent

DEFAULT_FIELDS = ("flow", "features", "affordance", "prediction")


def run(
    video: str,
    out: Path,
    *,
    fields: Sequence[str] | None = None,
    size: Size | None = None,
    device: str = "auto",
    fresh: bool = False,
    learn: bool = True,
    checkpoint: Path | None = None,
    overwrite: bool = False,
) -> None:
    """Call from the main thread. After SIGINT or SIGTERM it closes its files, then raises `SystemExit`."""
    console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
    specs = _field_specs(DEFAULT_FIELDS if fields is None else fields)
    source = parse_source(video)
    if source.kind not in (Kind.FILE, Kind.FOLDER):
        raise UserError(f"expected a video file or a folder of images, got {source.display}: use 'ownflow serve'")
    check_folder(out, Path(source.location), overwrite)
    with closing(read_pictures(source, Sizing(size), lambda text: console.print(f"Warning: {text}"))) as pictures:
        first = next(pictures)
        agent = _agent(device, fresh, checkpoint)
        size = sizing_for(agent.device, size)(first.size)  # Kept throughout, since a dataset has one shape.
        about = {"source": source.display, "source_size": first.size, "labels": agent.labels}
        with _caught_signals() as signals, Outputs(out, specs, size, about) as outputs:
            pipeline, sizing = Pipeline(agent), Sizing(size)
            with closing(_with_progress(chain([first], pictures), count_pictures(source), console)) as shown:
                for picture in shown:
                    frame = picture.frame(sizing)
                    outputs.write(frame, pipeline.step(frame, learn), agent.gauges())
                    if signals:
                        break
    done = "Stopped early. Wrote" if signals else "Wrote"
    console.print(f"{done} {outputs.count} frames at {size[0]}x{size[1]} to {out}: {', '.join(NAMES)}")
    if signals:
        raise SystemExit(128 + signals[0])


def _field_specs(names: Sequence[str]) -> list[FieldSpec]:
    wanted = list(dict.fromkeys(name.strip() for name in names if name.strip()))
    if not wanted or not CATALOGUE.keys() >= set(wanted):
        got = next((repr(name) for name in wanted if name not in CATALOGUE), "none")
        raise UserError(f"expected fields among {', '.join(CATALOGUE)}; got {got}")
    return [CATALOGUE[name] for name in wanted]


def _agent(device: str, fresh: bool, checkpoint: Path | None) -> Agent:
    if fresh and checkpoint:
        raise UserError("give either --fresh or --checkpoint, not both")
    try:
        if checkpoint:
            return ownflow.agent.Agent.load(checkpoint, device=device)
        return ownflow.agent.Agent(device=device, pretrained=not fresh)
    except OSError as error:
        raise UserError(f"cannot read {error.filename}: {error.strerror}") from None
    except ValueError as error:
        raise UserError(str(error)) from None


def _with_progress(pictures: Iterable[Picture], total: int | None, console: Console) -> Generator[Picture]:
    columns = (
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        "frames",
        progress.TimeRemainingColumn(elapsed_when_finished=True),
    )
    with progress.Progress(*columns, console=console, refresh_per_second=4) as bar:
        task, count = bar.add_task("", total=total), 0
        for count, picture in enumerate(pictures, 1):
            bar.update(task, completed=count)
            yield picture
        bar.update(task, total=count)


@contextmanager
def _caught_signals() -> Iterator[list[int]]:
    """Notes them for the loop to see, so that none lands in the middle of a write."""
    caught: list[int] = []
    before = {n: signal.signal(n, lambda number, _: caught.append(number)) for n in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield caught
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
