"""A stream's profile, kept the same in memory and on disk."""

import asyncio
from collections.abc import Callable
from typing import Any

from ..state.profile import Profile

Changes = Callable[[Profile], dict[str, Any]]


class ProfileFile:
    def __init__(self, profile: Profile, write: Callable[[Profile], None]) -> None:
        self.now = profile
        self._write = write
        self._writing = asyncio.Lock()

    async def update(self, changes: Changes) -> None:
        """`changes` sees the profile as it is at its turn. If it raises, or the disk refuses, nothing changes.

        A write that has begun ends, even if the caller is cancelled.
        """
        await asyncio.shield(self._update(changes))

    async def settle(self) -> None:
        async with self._writing:
            pass

    async def _update(self, changes: Changes) -> None:
        async with self._writing:
            profile = self.now.model_copy(update=changes(self.now))
            await asyncio.to_thread(self._write, profile)
            self.now = profile
