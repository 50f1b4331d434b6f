"""The state folder: private to its user, held by one server, and never emptied by us."""

import re
import secrets
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import unquote

import filelock
from pydantic import ValidationError

from ownflow.agent.checkpoint import write_atomically

from ..errors import NotStored, UserError
from .checkpoints import CheckpointStore
from .profile import Profile
from .set_aside import SetAside

_PROFILE = "stream.json"


def folder_name(name: str) -> str:
    """A stream's name as one that every file system takes."""
    return re.sub(r"[%:*?|]|\.$", lambda sign: f"%{ord(sign[0]):02X}", name)


class StateFolder:
    def __init__(self, root: Path) -> None:
        self.root = root

    def names(self) -> list[str]:
        return sorted(unquote(path.parent.name) for path in self.root.glob(f"streams/*/{_PROFILE}"))

    def read_profile(self, name: str) -> Profile:
        """One that is damaged is set aside."""
        path = self._home(name) / _PROFILE
        with storing():
            try:
                profile = Profile.model_validate_json(path.read_bytes())
            except FileNotFoundError:
                profile = Profile(format=1)
            except ValidationError:
                moved = path.rename(self._aside(name).new_folder() / path.name)
                raise UserError(f"{path} is damaged or from a newer release, and was moved to {moved}") from None
            return self._migrated(name, profile) if profile.format == 1 else profile

    def recover_profile(self, name: str) -> Profile:
        """For a stream whose own is unreadable. Its checkpoints still know what must not be seen."""
        try:
            return self._migrated(name, Profile())
        except OSError:
            return Profile()

    def write_profile(self, name: str, profile: Profile) -> None:
        with storing():
            self._home(name).mkdir(0o700, exist_ok=True)
            write_atomically(self._home(name) / _PROFILE, profile.model_dump_json(indent=2).encode())

    def checkpoints(self, name: str) -> CheckpointStore:
        return CheckpointStore(self._home(name) / "learned", self._aside(name))

    def make_place_aside(self, name: str) -> Path:
        """The part of a removal that a full disk can refuse."""
        with storing():
            return self._aside(name).new_folder()

    def retire(self, name: str, place: Path) -> Path | None:
        """Forget a stream and its source's password. Returns where its checkpoints went."""
        home = self._home(name)
        with storing():
            (home / _PROFILE).unlink(missing_ok=True)
            old = (home / "learned").rename(place / "learned") if (home / "learned").exists() else None
            shutil.rmtree(home / "incoming", ignore_errors=True)
        for folder in (home, place):
            with suppress(OSError):  # It is not empty.
                folder.rmdir()
        return old

    def token(self, name: str) -> str:
        """Made on first use and then kept, so that a restart signs nobody out."""
        path = self.root / name
        with storing():
            if not path.exists() or not path.read_text().strip():
                write_atomically(path, secrets.token_urlsafe(24).encode())
            return path.read_text().strip()

    def _migrated(self, name: str, profile: Profile) -> Profile:
        """Takes the tuning and the regions from the newest checkpoint, whose pictures may not be scrubbed."""
        values = profile.model_dump(exclude={"format"})
        if checkpoint := self.checkpoints(name).newest():
            ignore = checkpoint.given.get("ignored", [])
            values |= {"tuning": checkpoint.meta.get("tuning", {}), "ignore": ignore, "scrubbed": not ignore}
        return Profile.model_validate(values)

    def _home(self, name: str) -> Path:
        return self.root / "streams" / folder_name(name)

    def _aside(self, name: str) -> SetAside:
        return SetAside(self.root / "set-aside", folder_name(name))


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
    ours = {"lock", "streams", "set-aside", "events", "sign-ins", "token", "view-token"}
    shared = root.stat().st_mode & (stat.S_ISVTX | stat.S_ISGID)
    owned = root.stat().st_uid == (root / "lock").stat().st_uid
    if owned and not shared and {path.name for path in root.iterdir()} <= ours:
        root.chmod(0o700)
