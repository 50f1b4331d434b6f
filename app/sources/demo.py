"""The generated scenes as sources."""

from collections.abc import Generator
from functools import partial

from ownflow.agent import scenes

from .frames import DEFAULT_INTERVAL, Picture, Sizing
from .rendering import resize


def read_demo(name: str, sizing: Sizing) -> Generator[Picture]:
    """Endless, and drawn at the working size."""
    size = sizing((640, 480))
    scene = scenes.BarberPole(size=size) if name == "demo:pole" else scenes.Tabletop(size=size)
    for index, shot in enumerate(scene):
        yield Picture(size, partial(resize, shot.frame), index * DEFAULT_INTERVAL, cut=not index, recorded=True)
