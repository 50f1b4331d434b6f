"""What the commands' options share."""

from typing import Any

import typer

DEVICE = "auto, cpu, cuda, cuda:N or mps."
SIZE = "The working size. By default the source's shape, at about 320x240 on a CPU and 640x480 on a GPU."


def option(help: str, metavar: str | None = None, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, **more)
