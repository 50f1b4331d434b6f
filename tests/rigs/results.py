"""`ownflow run` in this process, and what it wrote."""

import csv
import json

import av
import cv2
import h5py
import torch
import typer

from ownflow.app.offline import commands

_APP = typer.Typer()
_APP.command()(commands.run)


def run(*arguments):
    threads = torch.get_num_threads(), cv2.getNumThreads()
    try:
        typer.main.get_command(_APP).main(["--device", "cpu", *map(str, arguments)], standalone_mode=False)
    finally:
        torch.set_num_threads(threads[0])
        cv2.setNumThreads(threads[1])


def table(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def record(folder):
    return json.loads((folder / "run.json").read_bytes())


def written(folder):
    """The arrays, the video's frames and the rows of metrics, checked to be equally long."""
    with h5py.File(folder / "fields.h5") as file:
        arrays = {name: dataset[:] for name, dataset in file.items()}
    with av.open(folder / "overlay.mp4") as container:
        video = list(container.decode())
    rows = table(folder / "metrics.csv")
    assert {len(array) for array in arrays.values()} == {len(video)} == {len(rows)}
    return arrays, video, rows
