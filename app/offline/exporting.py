"""`ownflow export`: a checkpoint as an ONNX file."""

from pathlib import Path

from ownflow.agent import Agent
from ownflow.agent.export import export_onnx

from ..errors import UserError
from ..sources import Size
from .destination import make_readable, writing
from .starting import refusing
from .terminal import open_console


def export(checkpoint: Path, out: Path, size: Size, models: Path | None) -> None:
    """An earlier model is replaced, and no other kind of file."""
    with writing(out):
        if out.exists() and (out.suffix.lower() != ".onnx" or not out.is_file()):
            raise UserError(f"{out} exists and is no .onnx file: give --out a name such as model.onnx")
    with refusing():
        agent = Agent.load(checkpoint, "cpu", models=models)
    with refusing(), writing(out):
        out.parent.mkdir(parents=True, exist_ok=True)
        export_onnx(agent, out, size=size)
    make_readable(out)
    console = open_console()
    for notice in agent.notices:
        console.print(f"Warning: {notice}")
    console.print(f"Wrote {out}, for frames of {size[0]}x{size[1]}")
