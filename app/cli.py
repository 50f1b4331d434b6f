"""The `ownflow` command. Each subcommand imports what it needs, so that `--help` is quick."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from .errors import UserError
from .offline.commands import export, run
from .options import DEVICE, SIZE, option

app = typer.Typer(
    help="Learns to see from a camera: flow, features, affordances and predictions.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # They would print local variables, camera passwords among them.
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"ownflow {version('ownflow')}")
        raise typer.Exit


@app.callback()
def _common(
    version: Annotated[
        bool, option("Print the version.", None, "--version", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    pass


@app.command()
def serve(
    sources: Annotated[list[str] | None, typer.Argument(metavar="[[NAME=]SOURCE]...", show_default=False)] = None,
    host: Annotated[str | None, option("Where to listen; 127.0.0.1 by default.", "ADDRESS")] = None,
    port: Annotated[int | None, option("8000 by default; 0 picks a free one.", "NUMBER")] = None,
    device: Annotated[str | None, option(DEVICE, "NAME")] = None,
    size: Annotated[str | None, option(SIZE, "WxH")] = None,
    threads: Annotated[int | None, option("For each stream. By default they share the cores.", "N")] = None,
    state_dir: Annotated[Path | None, option("Where what is learned is kept.", "DIR")] = None,
    fresh: Annotated[
        bool | None, option("Set the old state aside, and start from the shipped weights.", None, "--fresh")
    ] = None,
    from_scratch: Annotated[
        bool | None,
        option("Like --fresh, but from random weights and with no pretrained model.", None, "--from-scratch"),
    ] = None,
    models: Annotated[Path | None, option("Read the pretrained models from this folder.", "DIR")] = None,
    plain: Annotated[bool | None, option("Run each step the plain way, which is slower.", None, "--plain")] = None,
    fps: Annotated[float | None, option("Take at most this many frames a second from each source.", "N")] = None,
    rest: Annotated[
        bool | None, option("Leave out most frames of a still scene (the default), or take all.", show_default=False)
    ] = None,
    camera_certificate: Annotated[
        str | None, option("Trust this PEM file, or this SHA-256 fingerprint, for cameras.", "FILE|FINGERPRINT")
    ] = None,
    plugins: Annotated[list[str] | None, option("Your own loss terms or fields.", "FILE|MODULE", "--plugin")] = None,
    config: Annotated[Path | None, option("A TOML file of settings.", "FILE", envvar="OWNFLOW_CONFIG")] = None,
    allowed_hosts: Annotated[
        list[str] | None, option("A name by which clients reach this server.", "NAME", "--allow-host")
    ] = None,
    allowed_origins: Annotated[
        list[str] | None, option("The viewer's address behind a proxy that changes Host.", "URL", "--allow-origin")
    ] = None,
    allowed_frames: Annotated[
        list[str] | None, option("A site that may show the viewer in a frame.", "URL", "--allow-frame")
    ] = None,
    base_path: Annotated[str | None, option("A proxy's sub-path, if it passes that on to us.", "PATH")] = None,
    tls_cert: Annotated[Path | None, option("Serve HTTPS with this PEM certificate.", "FILE")] = None,
    tls_key: Annotated[Path | None, option("Its key, if that is in another file.", "FILE")] = None,
    mqtt: Annotated[str | None, option("Publish events and counts to this MQTT broker.", "URL")] = None,
    webhook: Annotated[str | None, option("Post events to this address.", "URL")] = None,
    ray: Annotated[str | None, option("Run the streams on this Ray cluster: HOST:PORT or auto.", "ADDRESS")] = None,
    log_level: Annotated[str | None, option("debug, info (the default), warning or error.", "LEVEL")] = None,
) -> None:
    """Learn from each SOURCE, and serve the viewer and the API.

    SOURCE is a camera index or device, an rtsp(s):// or http(s):// address, a video file, a folder of images,
    'browser' (a viewer's camera) or 'demo' (the default).

    Each option can also be an OWNFLOW_* variable or a key in the config file. So can the tokens,
    OWNFLOW_TOKEN and OWNFLOW_VIEW_TOKEN. Beyond 127.0.0.1 a token is required, and made if none is given.
    """
    options = {name: value for name, value in locals().items() if value is not None and name != "config"}
    from .config import load_settings
    from .serve import serve

    serve(load_settings(options, config))


app.command()(run)
app.command()(export)


@app.command()
def models(
    folder: Annotated[
        Path | None, option("Instead of the Hugging Face cache.", "DIR", "--models", envvar="OWNFLOW_MODELS")
    ] = None,
) -> None:
    """Fetch the pretrained models now, for a machine that will be offline."""
    from ownflow.agent.pretrained import ModelMissing, fetch_models

    try:
        print(*fetch_models(folder and folder.expanduser()), sep="\n")
    except ModelMissing as error:
        raise UserError(str(error).removesuffix("; run `ownflow models`")) from None


@app.command()
def bench(
    size: Annotated[str, option("The working size.", "WxH")] = "320x240",
    device: Annotated[str, option(DEVICE, "NAME", envvar="OWNFLOW_DEVICE")] = "auto",
    frames: Annotated[int, option("How many frames to measure.", "N")] = 150,
) -> None:
    """Measure this machine's speed and accuracy beside the baselines."""
    from . import bench
    from .config import parse_size

    bench.run(size=parse_size(size), device=device, frames=frames)


def main() -> None:
    try:
        app(prog_name="ownflow")
    except UserError as error:
        sys.exit(f"ownflow: {error}")
