"""Keeps a stream from using a track's id twice, whatever becomes of its workers and checkpoints."""

from contextlib import suppress

from ..errors import NotStored
from .profile_file import ProfileFile

_BLOCK = 10_000  # Half of it outlasts several seconds in which every track is new in every frame.


class TrackIds:
    """Ids are reserved on disk before they are used. After a crash, the rest of the block is left out."""

    def __init__(self, profile: ProfileFile) -> None:
        self._profile = profile
        self._unused = profile.now.unused_id
        self._ended = False

    async def begin(self) -> int:
        """The first id for a new worker."""
        first = self._unused
        await self.keep_ahead(first)
        return first

    async def keep_ahead(self, next_id: int) -> None:
        if next_id + _BLOCK // 2 > self._unused and not self._ended:
            self._unused = next_id + _BLOCK
        await self._store()

    async def end(self, next_id: int) -> None:
        """Gives back what a worker has not used, and never will."""
        self._unused, self._ended = next_id, True
        await self._store()

    async def _store(self) -> None:
        if self._unused != self._profile.now.unused_id:
            with suppress(NotStored):  # Tracking goes on, and `keep_ahead` tries again.
                await self._profile.update(lambda _: {"unused_id": self._unused})
