"""The pictures of events, a thousand events to a folder."""

import shutil
from contextlib import suppress
from pathlib import Path

from ownflow.agent.checkpoint import write_atomically

from ..event import picture_names

_RESERVE = 256 << 20  # Bytes that pictures leave free, for the events themselves and for checkpoints.


class Pictures:
    def __init__(self, root: Path) -> None:
        self.problem: str | None = None
        self._root = root

    def path(self, event: int, name: str) -> Path:
        return self._root / str(event // 1000) / name

    def write(self, event: int, files: dict[str, bytes]) -> int:
        """The bytes written: all, or none. An event is worth more than its pictures, so this raises nothing."""
        try:
            if shutil.disk_usage(self._root.parent).free < _RESERVE:
                raise OSError(0, "the disk is nearly full")
            for name, data in files.items():
                for folder in (self._root, self.path(event, name).parent):
                    folder.mkdir(0o700, exist_ok=True)
                write_atomically(self.path(event, name), data)
        except OSError as error:
            self.problem = f"events are stored without pictures: {error.strerror}"
            with suppress(OSError):
                for name in files:
                    self.path(event, name).unlink(missing_ok=True)
            return 0
        self.problem = None
        return sum(map(len, files.values()))

    def remove(self, event: int) -> None:
        paths = [self.path(event, name) for name in picture_names(event)]
        for path in paths:
            path.unlink(missing_ok=True)
        with suppress(OSError):  # Unless others are left in it.
            paths[0].parent.rmdir()

    def tidy(self, next_event: int) -> None:
        """Removes what a crash has left half done."""
        self.remove(next_event)
        for draft in self._root.glob("*/.*"):
            draft.unlink()
