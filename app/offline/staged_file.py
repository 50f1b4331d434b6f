"""A file that a failed write cannot spoil."""

import io
from collections.abc import Buffer
from contextlib import suppress
from pathlib import Path

from .destination import writing


class StagedFile(io.RawIOBase):
    """A new file whose writes wait in memory for `commit`, so that on disk it goes from one whole state to the next.

    HDF5 and MP4 both rewrite their start to point at their end, and are unreadable if that end was never stored.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._pending: list[tuple[int, bytes]] = []
        self._position = self._size = self._stored = 0
        self._failed = False
        with writing(path):
            self._file = path.open("xb+", buffering=0)

    def commit(self) -> None:
        """What needs room goes first. If that fails, the file is for good as the last commit left it."""
        if self._failed:
            return
        self._failed, stored = True, self._stored
        with writing(self._path):
            try:
                for at, data in self._pending:
                    self._store(max(at, stored), memoryview(data)[max(stored - at, 0) :])
                self._file.truncate(max(self._size, stored))
            except OSError:
                with suppress(OSError):
                    self._file.truncate(stored)
                raise
            for at, data in self._pending:
                self._store(at, memoryview(data)[: max(stored - at, 0)])
            self._file.truncate(self._size)
        self._pending, self._stored, self._failed = [], self._size, False

    def close(self) -> None:
        if not self.closed and hasattr(self, "_file"):
            super().close()
            with writing(self._path), self._file:
                self.commit()

    def write(self, data: Buffer) -> int:
        self._pending.append((self._position, copy := bytes(data)))
        self._size = max(self._size, self.seek(len(copy), io.SEEK_CUR))
        return len(copy)

    def readinto(self, buffer: Buffer) -> int:
        start, target = self._position, memoryview(buffer)
        end = max(min(start + len(target), self._size), start)
        self._file.seek(start)
        target[: end - start] = self._file.read(end - start).ljust(end - start, b"\0")
        for at, data in self._pending:
            low, high = max(at, start), min(at + len(data), end)
            if low < high:
                target[low - start : high - start] = data[low - at : high - at]
        self._position = end
        return end - start

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def truncate(self, size: int | None = None) -> int:
        self._size = self._position if size is None else size
        return self._size

    def readable(self) -> bool:
        return True

    writable = seekable = readable

    def _store(self, at: int, data: memoryview) -> None:
        self._file.seek(at)
        while data:
            data = data[self._file.write(data) :]
