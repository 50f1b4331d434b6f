"""Browsers that have traded a token for a cookie. Each has its own, which ends at the server."""

import asyncio
import hmac
import secrets
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from ownflow.agent.checkpoint import write_atomically

from ..state.folder import storing

SECONDS = 30 * 24 * 3600
_MOST = 1000  # For each token. The oldest makes way.


class _Stored(BaseModel):
    format: Literal[1] = 1
    expires: float
    view_only: bool


@dataclass
class SignIn:
    key: str
    stored: _Stored
    ended: asyncio.Event = field(default_factory=asyncio.Event)


class SignIns:
    """One small file each, so that a sign-in outlives a restart and even a full disk cannot refuse its end.

    A file is named by a digest of the cookie under the token. So it lets nobody in, and dies with a change of token.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._all: dict[str, SignIn] = {}
        for path in folder.glob("*.json"):
            with suppress(OSError, ValidationError):
                self._all[path.stem] = SignIn(path.stem, _Stored.model_validate_json(path.read_bytes()))

    def find(self, token: str, cookie: str) -> SignIn | None:
        found = self._all.get(_key(token, cookie))
        return found if found and found.stored.expires > time.time() else None

    async def begin(self, token: str, *, view_only: bool, instead_of: SignIn | None) -> str:
        """The new cookie. The sockets of the sign-in that it replaces stay open, and end with this one."""
        cookie = secrets.token_urlsafe(32)
        new = SignIn(_key(token, cookie), _Stored(expires=time.time() + SECONDS, view_only=view_only))
        like = sorted((s for s in self._all.values() if s.stored.view_only == view_only), key=_expiry, reverse=True)
        stale = [each for rank, each in enumerate(like, 1) if rank >= _MOST or _expiry(each) < time.time()]
        if instead_of:
            new.ended = instead_of.ended
            stale.append(instead_of)
        for each in stale:
            self._all.pop(each.key, None)
        self._all[new.key] = new
        with suppress(OSError):  # A full disk must not lock the owner out. The sign-in then lasts until a restart.
            await asyncio.to_thread(self._store, new, stale)
        return cookie

    async def end(self, sign_in: SignIn) -> None:
        with storing():
            await asyncio.to_thread(self._path(sign_in).unlink, missing_ok=True)
        self._all.pop(sign_in.key, None)
        sign_in.ended.set()

    def _store(self, new: SignIn, stale: list[SignIn]) -> None:
        for each in stale:
            self._path(each).unlink(missing_ok=True)
        self._folder.mkdir(0o700, exist_ok=True)
        write_atomically(self._path(new), new.stored.model_dump_json().encode())

    def _path(self, sign_in: SignIn) -> Path:
        return self._folder / f"{sign_in.key}.json"


def _key(token: str, cookie: str) -> str:
    return hmac.digest(token.encode(), cookie.encode(errors="replace"), "sha256").hex()


def _expiry(sign_in: SignIn) -> float:
    return sign_in.stored.expires
