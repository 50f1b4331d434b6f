"""The state folder: private to its user, held by one server, and never emptied by us."""

import secrets
import stat
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Literal

import filelock
from pydantic import BaseModel, ValidationError

from ownflow.agent.checkpoint import write_atomically

from ..errors import NotStored, UserError
from .checkpoints import CheckpointStore


class Added(BaseModel):
    """A source as the API received it, so it may hold a camera's password."""

    source: str
    user: str | None = None
    password: str | None = None


class Profile(BaseModel):
    """What a stream keeps beside its checkpoints. Only one that was `added` comes back by itself."""

    format: Literal[1] = 1
    added: Added | None = None
    paused: bool = False
    learning: bool = True


class StateFolder:
    def __init__(self, root: Path) -> None:
        self.root = root

    def names(self) -> list[str]:
        return sorted(path.parent.name for path in self.root.glob("streams/*/stream.json"))

    def read_profile(self, name: str) -> Profile:
        path = self._home(name) / "stream.json"
        try:
            return Profile.model_validate_json(path.read_bytes())
        except FileNotFoundError:
            return Profile()
        except ValidationError:
            moved = self._set_aside(name, path)
            raise UserError(f"{path} is damaged or from a newer release, and was moved to {moved}") from None

    def write_profile(self, name: str, profile: Profile) -> None:
        with storing():
            self._home(name).mkdir(0o700, exist_ok=True)
            write_atomically(self._home(name) / "stream.json", profile.model_dump_json(indent=2).encode())

    def checkpoints(self, name: str) -> CheckpointStore:
        return CheckpointStore(self._home(name) / "learned", partial(self._set_aside, name))

    def retire(self, name: str) -> Path | None:
        """Forget a stream and its source's password. Returns where its checkpoints went."""
        with storing():
            (self._home(name) / "stream.json").unlink(missing_ok=True)
            old = self.checkpoints(name).set_aside()
            if self._home(name).exists() and not any(self._home(name).iterdir()):
                self._home(name).rmdir()
        return old

    def token(self, name: str) -> str:
        """Made on first use and then kept, so that a restart signs nobody out."""
        path = self.root / name
        with storing():
            if not path.exists() or not path.read_text().strip():
                write_atomically(path, secrets.token_urlsafe(24).encode())
            return path.read_text().strip()

    def _home(self, name: str) -> Path:
        return self.root / "streams" / name

    def _set_aside(self, name: str, path: Path) -> Path:
        prefix = f"{name}-{time.strftime('%Y%m%d-%H%M%S')}-"
        return path.rename(Path(tempfile.mkdtemp(prefix=prefix, dir=self.root / "set-aside")) / path.name)


@contextmanager
def storing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        advice = "free some space or use another --state-dir"
        raise NotStored(f"the state folder cannot be written ({error.strerror}); {advice}") from None


@contextmanager
def open_state_folder(root: Path) -> Iterator[StateFolder]:
    # The system drops this lock when the process ends, however it ends.
    lock = filelock.FileLock(root / "lock", timeout=0, mode=0o600)
    try:
        root.mkdir(0o700, parents=True, exist_ok=True)
        lock.acquire()
        for folder in (root / "streams", root / "set-aside"):
            folder.mkdir(0o700, exist_ok=True)
            folder.chmod(0o700)
        _close_to_others(root)
    except filelock.Timeout:
        raise UserError(f"another ownflow server is using {root}; stop it or choose another --state-dir") from None
    except OSError as error:
        raise UserError(f"cannot use {root} as the state folder: {error.strerror}") from None
    try:
        yield StateFolder(root)
    finally:
        lock.release()


def _close_to_others(root: Path) -> None:
    """A folder with other things in it, such as /tmp, is not ours to close. Our parts are private anyway."""
    ours = {"lock", "streams", "set-aside", "token", "view-token"}
    shared = root.stat().st_mode & (stat.S_ISVTX | stat.S_ISGID)
    owned = root.stat().st_uid == (root / "lock").stat().st_uid
    if owned and not shared and {path.name for path in root.iterdir()} <= ours:
        root.chmod(0o700)
