"""A viewer's camera, whose pictures are pushed to us as JPEGs."""

import threading
import time
from collections.abc import Generator
from dataclasses import replace

from ..errors import UserError
from .frames import Picture
from .jpeg import check_jpeg
from .stills import StillDecoder
from .timing import Timeline

PATIENCE = 3.0
NOT_SHARED = "no browser is sending its camera: open this stream in the viewer and share one"


class Mailbox:
    """Holds the newest JPEG, so that one which is overtaken is never decoded."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._newest: tuple[bytes, float, float] | None = None
        self._overtaken = 0
        self._closed = False

    def push(self, jpeg: bytes) -> None:
        check_jpeg(jpeg)
        with self._changed:
            self._overtaken += self._newest is not None
            self._newest = jpeg, time.monotonic(), time.time()
            self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()

    def pictures(self) -> Generator[Picture]:
        decoder, timeline, size = StillDecoder(), Timeline(), None
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._newest or self._closed, PATIENCE)
                newest, skipped = self._newest, self._overtaken
                self._newest, self._overtaken = None, 0
            if newest is None:
                raise UserError(NOT_SHARED)
            jpeg, arrival, captured_at = newest
            try:
                picture = decoder.decode(jpeg)
            except UserError:
                raise UserError("the browser sent a damaged JPEG") from None
            now, cut, size = timeline.advance(None, arrival), picture.size != size, picture.size
            yield replace(picture, time=now, captured_at=captured_at, cut=cut, recorded=False, skipped=skipped)
