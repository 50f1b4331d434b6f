"""The `run` and `export` commands. Each imports what it needs, so that `--help` is quick."""

from pathlib import Path
from typing import Annotated

import typer

from ..options import DEVICE, SIZE, option

_Models = Annotated[Path | None, option("Where the pretrained models are.", "DIR", envvar="OWNFLOW_MODELS")]


def run(
    out: Annotated[Path, option("The folder for the results.", "DIR")],
    videos: Annotated[list[str] | None, typer.Argument(metavar="VIDEO...", show_default=False)] = None,
    fields: Annotated[str | None, option("The fields to write, with commas between, or 'none'.", "A,B")] = None,
    frames: Annotated[str | None, option("Of each video, from frame A to just before B.", "A:B")] = None,
    clicks: Annotated[
        list[str] | None, option("Teach the thing at this working-size pixel.", "LABEL=FRAME,X,Y", "--click")
    ] = None,
    zones: Annotated[
        list[str] | None, option("A line or an area, in fractions of the frame.", "NAME=x,y,x,y[,x,y...]", "--zone")
    ] = None,
    ignore: Annotated[list[str] | None, option("A region not to see, in fractions.", "x0,y0,x1,y1")] = None,
    size: Annotated[str | None, option(SIZE, "WxH", envvar="OWNFLOW_SIZE")] = None,
    checkpoint: Annotated[Path | None, option("Start from this checkpoint.", "FILE")] = None,
    fresh: Annotated[bool | None, option("Start from the shipped weights, as by default.", None, "--fresh")] = None,
    from_scratch: Annotated[
        bool | None, option("Start from random weights, with no pretrained model.", None, "--from-scratch")
    ] = None,
    learn: Annotated[bool | None, option("Learn, as by default, or keep the weights frozen.")] = None,
    seed: Annotated[int | None, option("Of every random choice; 0 by default.", "N")] = None,
    tuning: Annotated[
        list[str] | None, option("Such as learning_rate=0.002 or weights.inertia=0.", "NAME=VALUE", "--tune")
    ] = None,
    plugins: Annotated[list[str] | None, option("Your own loss terms or fields.", "FILE|MODULE", "--plugin")] = None,
    device: Annotated[str | None, option(DEVICE, "NAME", envvar="OWNFLOW_DEVICE")] = None,
    threads: Annotated[int | None, option("One for each core by default.", "N", envvar="OWNFLOW_THREADS")] = None,
    plain: Annotated[
        bool | None, option("Run each step the plain way, which is slower.", None, "--plain", envvar="OWNFLOW_PLAIN")
    ] = None,
    models: _Models = None,
    config: Annotated[Path | None, option("A TOML file of settings, or an earlier run's run.json.", "FILE")] = None,
    overwrite: Annotated[
        bool, option("Replace earlier results, once this run has ended.", None, "--overwrite")
    ] = False,
) -> None:
    """Process every frame of each VIDEO, and write fields, tracks, events and what was learned.

    A VIDEO is a file or a folder of images. Several run in turn on one agent, each into a folder of its own.

    A click's full form is LABEL=[VIDEO:]FRAME,X,Y[,X1,Y1][,look|instance|role]. Videos count from 1 and frames
    from 0, and a second point makes a box.
    """
    given = dict(locals())
    options = {k: v for k, v in given.items() if v not in (None, []) and k not in ("out", "config", "overwrite")}
    from .settings import load_run_settings

    settings = load_run_settings(options, config)
    from .running import run

    run(settings, out, overwrite=overwrite)


def export(
    checkpoint: Annotated[Path, typer.Argument(metavar="CHECKPOINT", show_default=False)],
    out: Annotated[Path, option("The file to write, such as model.onnx.", "FILE")],
    size: Annotated[str, option("The size of the frames that the model takes.", "WxH")] = "320x240",
    models: _Models = None,
) -> None:
    """Write the network in CHECKPOINT as ONNX.

    It gives flow from two frames, and features, affordances and labels from one.
    """
    from ..config import parse_size
    from .exporting import export

    export(checkpoint, out, parse_size(size), models)
