"""An HTTP response as a file for FFmpeg."""

import io
import re
import time
from collections.abc import Iterator

from .http_client import ERRORS, Client, Response
from .pulse import Pulse

_CHUNK = 1 << 16
_HEAD_BYTES = 4096
_TEXT = re.compile(rb"[\s -~]*")


class Body:
    """A failure ends the data and is kept in `failure`, since PyAV would print one that is raised in a callback."""

    def __init__(self, client: Client, response: Response, pulse: Pulse) -> None:
        self.failure: Exception | None = None
        self.url = response.url
        self.type = response.headers.get_content_type()
        if self.type.startswith("multipart/"):
            response.length = None  # Some cameras state their first picture's.
        self.length = response.length
        self._client, self._response, self._pulse = client, response, pulse
        self._ranges = response.headers.get("Accept-Ranges") == "bytes"
        self._connected = time.monotonic()
        self._position = self._served = 0  # Ours, and that of the response less what was peeked at.
        self._peeked = b""

    def __iter__(self) -> Iterator[bytes]:
        return iter(lambda: self.read(_CHUNK), b"")

    def head(self) -> bytes:
        """Enough of the start to tell what the data is: a little more than any text there. It can still be read."""
        while (
            len(self._peeked) < _HEAD_BYTES and _TEXT.fullmatch(self._peeked[:-8]) and (more := self._receive(_CHUNK))
        ):
            self._peeked += more
        return self._peeked

    def read(self, size: int) -> bytes:
        """What has arrived, without waiting for all of `size`."""
        data = self._peeked[:size] if self._peeked and self._position == self._served else self._receive(size)
        self._peeked = self._peeked[len(data) :]
        self._position = self._served = self._position + len(data)
        return data

    def seekable(self) -> bool:
        return self._ranges and self.length is not None

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self.length or 0)[whence]
        return self._position

    def tell(self) -> int:
        return self._position

    def close(self) -> None:
        self._response.close()

    def _receive(self, size: int) -> bytes:
        if self.failure or (self.length is not None and self._position >= self.length):
            return b""
        try:
            if self._position != self._served:
                self.close()
                self._response, self._peeked = self._client.get(self.url, self._position), b""
            if self._response.isclosed():
                return b""
            if (left := self._pulse.time_left(self._connected)) <= 0:
                raise TimeoutError
            self._response.socket.settimeout(left)
            return self._response.read1(size)
        except ERRORS as error:
            self.failure = error
            return b""
