"""Live readers that are stopped whatever a test does."""

from contextlib import contextmanager

from ownflow.app.sources import Sizing, live, parse_source, pulse, rtsp
from ownflow.app.sources.live import LiveReader
from tests.rigs.waiting import wait_until


@contextmanager
def reading(source, connect=None, fps=None, **login):
    reader = LiveReader(parse_source(str(source), **login), Sizing((96, 72)), connect, fps).start()
    try:
        yield reader
    finally:
        reader.stop()


def hurry(monkeypatch, stall=0.5, first_wait=30.0):
    """Makes a camera count as lost sooner."""
    for module in (pulse, live, rtsp):
        monkeypatch.setattr(module, "STALL", stall)
    for module in (pulse, rtsp):
        monkeypatch.setattr(module, "LINGER", stall / 3)
    monkeypatch.setattr(pulse, "FIRST_WAIT", first_wait)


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
