"""Live readers that are stopped whatever a test does."""

from contextlib import contextmanager

from ownflow.app.sources import Sizing, parse_source
from ownflow.app.sources.live import LiveReader
from tests.rigs.waiting import wait_until


@contextmanager
def reading(source, connect=None, **login):
    reader = LiveReader(parse_source(str(source), **login), Sizing((96, 72)), connect).start()
    try:
        yield reader
    finally:
        reader.stop()


def next_frame(reader, wanted=lambda frame: True):
    def take():
        frame = reader.take(0.5)
        return frame if frame and wanted(frame) else None

    return wait_until(take, "a frame")


def trouble(reader, cause=""):
    """The status, once its reason holds `cause`."""

    def look():
        status = reader.status()
        return status if status.reason and cause in status.reason else None

    try:
        return wait_until(look, f"a reason with {cause!r}", 40)
    except AssertionError as error:
        raise AssertionError(f"{error}; the last status was {reader.status()}") from None
