"""`run.json`: how a run was made, so that it can be made again, and how far it has got."""

import hashlib
import json
import platform
from collections.abc import Sequence
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from ownflow.agent import Agent, FieldSpec
from ownflow.agent.checkpoint import write_atomically

from .destination import make_readable, writing
from .settings import FORMAT, RunSettings
from .videos import Video

_LIBRARIES = ("torch", "numpy", "opencv-python-headless", "av")


class Record:
    """Its settings have every default filled in, since another machine or release may have other defaults."""

    def __init__(self, settings: RunSettings, videos: Sequence[Video], specs: Sequence[FieldSpec], agent: Agent):
        filled = {
            "videos": [video.source.location for video in videos],
            "fields": [spec.name for spec in specs] or ["none"],
            "tuning": asdict(agent.tuning),
            "plugins": [str(Path(name).absolute()) if name.endswith(".py") else name for name in settings.plugins],
            "device": str(agent.device),
            "threads": torch.get_num_threads(),
        }
        self.origin = {
            "format": FORMAT,
            "release": version("ownflow"),
            "seed": settings.seed,
            "settings": settings.model_dump(mode="json") | filled,
        }
        self.videos: list[dict[str, Any]] = []
        self._more = {
            "checkpoint_sha256": settings.checkpoint and _digest(settings.checkpoint),
            "platform": platform.platform(),
            "libraries": {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES},
        }

    @property
    def frames(self) -> int:
        return sum(video["frames"] for video in self.videos)

    def write(self, path: Path, agent: Agent, finished: bool) -> None:
        state = {"finished": finished, "videos": self.videos, "labels": agent.labels, "notices": agent.notices}
        text = json.dumps(self.origin | state | self._more, indent=2, ensure_ascii=False)
        with writing(path):
            write_atomically(path, f"{text}\n".encode(errors="backslashreplace"))
        make_readable(path)


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
