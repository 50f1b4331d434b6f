"""The webcam path, through a stand-in for `cv2.VideoCapture`."""

import os
import time
from functools import partial
from itertools import islice

import cv2
import numpy as np
import pytest

from ownflow.app.errors import UserError
from ownflow.app.sources import Sizing
from ownflow.app.sources.webcam import Webcam
from tests.rigs.reading import next_frame, reading, trouble

WIDTH, HEIGHT, FPS, FOURCC = (getattr(cv2, f"CAP_PROP_{n}") for n in ("FRAME_WIDTH", "FRAME_HEIGHT", "FPS", "FOURCC"))
MJPG = int.from_bytes(b"MJPG", "little")


class Device:
    """A red camera with one mode. `faults` are what its next reads give instead of a picture."""

    def __init__(self, opens=True, sends=True, faults=()):
        self.opens, self.sends, self.faults = opens, sends, list(faults)
        self.opened_as, self.settings, self.handles = None, [], 0

    def __call__(self, *arguments):
        self.opened_as = arguments
        self.handles += 1
        return self

    def isOpened(self):
        return self.opens

    def set(self, *setting):
        self.settings.append(setting)
        return False

    def read(self):
        time.sleep(0.005)
        fault = self.faults.pop(0) if self.faults else None
        if isinstance(fault, Exception):
            raise fault
        return fault or ((True, np.full((360, 640, 3), (0, 0, 255), np.uint8)) if self.sends else (False, None))

    def release(self):
        self.handles -= 1


@pytest.mark.parametrize(
    ("platform", "opened_as", "settings"),
    [
        ("linux", ("/dev/video1", cv2.CAP_V4L2), [(FOURCC, MJPG), (WIDTH, 640), (HEIGHT, 480), (FPS, 30)]),
        ("darwin", (1, cv2.CAP_AVFOUNDATION), [(WIDTH, 640), (HEIGHT, 480), (FPS, 30)]),
        ("win32", (1, cv2.CAP_DSHOW), [(FPS, 30), (WIDTH, 640), (HEIGHT, 480), (FOURCC, MJPG)]),
    ],
)
def test_each_system_opens_its_own_backend_and_takes_the_mode_that_it_gets(platform, opened_as, settings):
    device = Device()
    frames = [p.frame(Sizing()) for p in islice(Webcam("1", device, platform).pictures(Sizing()), 2)]
    assert (device.opened_as, device.settings, device.handles) == (opened_as, settings, 0)
    assert [(frame.source_size, frame.cut) for frame in frames] == [((640, 360), True), ((640, 360), False)]
    assert frames[0].rgb.shape == (208, 368, 3) and (frames[0].rgb == (255, 0, 0)).all()


@pytest.mark.parametrize(("size", "mode"), [((96, 72), 640), ((960, 540), 1280), ((3840, 2160), 3840)])
def test_the_mode_covers_the_working_size(size, mode):
    device = Device()
    next(Webcam("0", device, "darwin").pictures(Sizing(size)))
    assert (WIDTH, mode) in device.settings


def test_warming_up_a_torn_frame_and_a_grey_camera_are_no_failure():
    device = Device(faults=[(False, None), cv2.error("torn"), (True, np.full((480, 640), 7, np.uint8))])
    frame = next(Webcam("0", device, "win32").pictures(Sizing())).frame(Sizing())
    assert frame.rgb.shape == (240, 320, 3) and (frame.rgb == 7).all()


@pytest.mark.parametrize("fault", [{"opens": False}, {"sends": False}])
@pytest.mark.parametrize(
    ("platform", "node", "cause"),
    [
        ("linux", "missing", "no camera at .*Docker and WSL"),
        ("linux", "forbidden", "forbidden.*group 'video'"),
        ("linux", "present", "busy"),
        ("darwin", None, "missing, busy or forbidden.*System Settings"),
        ("win32", None, "missing, busy or forbidden.*Privacy & security"),
    ],
)
def test_an_unusable_camera_says_why_and_offers_the_browser(tmp_path, monkeypatch, fault, platform, node, cause):
    (tmp_path / "present").touch()
    (tmp_path / "forbidden").touch()
    monkeypatch.setattr(os, "access", lambda path, _: path.name != "forbidden")  # Root may open anything.
    device = Device(**fault)
    with pytest.raises(UserError, match=f"{cause}.*'browser'"):
        next(Webcam(str(tmp_path / node) if node else "0", device, platform).pictures(Sizing()))
    assert device.handles == 0


def test_opencv_itself_takes_our_call_for_a_missing_camera(tmp_path, capfd):
    with pytest.raises(UserError, match="no camera at"):
        next(Webcam(str(tmp_path / "video0"), platform="linux").pictures(Sizing()))
    assert capfd.readouterr().err == ""


def test_only_macos_is_asked_for_permission():
    devices = {platform: Device() for platform in ("linux", "darwin", "win32")}
    for platform, device in devices.items():
        Webcam("0", device, platform).ask_permission()
    assert [(bool(device.opened_as), device.handles) for device in devices.values()] == [
        (0, 0),
        (1, 0),
        (0, 0),
    ]


def test_unplugging_and_plugging_in_again():
    device = Device()
    with reading("0", partial(Webcam("0", device, "darwin").pictures, Sizing())) as reader:
        next_frame(reader)
        device.sends = False
        assert trouble(reader, "camera 0").state == "reconnecting"
        reader.take(0)
        assert reader.take(0.1) is None
        device.sends = True
        assert next_frame(reader).cut and reader.status().state == "running"
        assert reader.stop(60) and device.handles == 0


def test_unplugging_is_named():
    pictures = Webcam("0", device := Device(), "linux").pictures(Sizing())
    next(pictures)
    device.sends = False
    with pytest.raises(UserError, match="unplugged"):
        next(pictures)
