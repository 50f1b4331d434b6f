"""HTTP cameras, and addresses that try to lead to this machine's files."""

import base64
import os
import time
from itertools import chain, count, islice, repeat

import cv2
import numpy as np
import pytest

from ownflow.app.errors import UserError
from ownflow.app.sources import parse_source, streaming
from ownflow.app.sources.network import read_network
from tests.rigs.http_camera import endless, http_camera, whole
from tests.rigs.reading import next_frame, reading
from tests.rigs.rtsp import H264, H265, ffmpeg, make_clip

MULTIPART = "multipart/x-mixed-replace; boundary=frame"


def mjpeg(interval=0.0):
    for shade in count():
        jpeg = cv2.imencode(".jpg", np.full((120, 160, 3), (0, 0, shade * 10 % 250), np.uint8))[1].tobytes()
        yield b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n" % (len(jpeg), jpeg)
        time.sleep(interval)


def playlist(*segments):
    lines = ["#EXTM3U", "#EXT-X-TARGETDURATION:2", *(f"#EXTINF:2,\n{s}" for s in segments), "#EXT-X-ENDLIST"]
    return whole("\n".join(lines).encode())


@pytest.mark.parametrize("path", ["/video", "/video.mjpg", "/stream.jpg"])
def test_mjpeg_is_timed_by_arrival_not_by_a_made_up_rate(path):
    with http_camera({path: endless(lambda: mjpeg(0.1), MULTIPART)}) as base:
        pictures = list(islice(read_network(base + path), 6))
    shades = [picture.render((64, 64))[..., 0].mean() for picture in pictures]
    assert shades == pytest.approx(range(0, 60, 10), abs=3)
    elapsed = pictures[-1].captured_at - pictures[0].captured_at
    assert pictures[-1].time == pytest.approx(elapsed, abs=0.05)
    assert not any(picture.recorded or picture.damaged for picture in pictures)


@pytest.mark.parametrize("apart", [False, True])
def test_a_password_with_every_awkward_character_reaches_the_camera(apart):
    password = "a@b#c/d?e%f+g h" + "%41" * apart
    expected = "Basic " + base64.b64encode(f"admin:{password}".encode()).decode()

    def guarded(request):
        if request.headers["Authorization"] != expected:
            return 401, {"WWW-Authenticate": 'Basic realm="camera"', "Content-Length": 0}, []
        return 200, {"Content-Type": MULTIPART}, mjpeg()

    with http_camera({"/video": guarded}) as base:
        with pytest.raises(UserError, match="user or the password"):
            next(read_network(f"{base}/video"))
        if apart:
            spec = parse_source(f"{base}/video", user="admin", password=password)
        else:
            spec = parse_source(f"{base}/video".replace("//", f"//admin:{password}@"))
        assert next(read_network(spec.location)).size == (160, 120)


def test_a_video_on_a_web_server_loops_without_complaint(tmp_path):
    clip = make_clip(tmp_path / "clip.mp4", seconds=0.2, encoding=f"{H264} -movflags faststart")
    with http_camera({"/clip.mp4": whole(clip.read_bytes())}) as base, reading(f"{base}/clip.mp4") as reader:
        laps = [next_frame(reader, lambda frame: frame.cut) for _ in range(3)]
        assert reader.status().state == "running"
    assert laps[2].time - laps[0].time > 0.2


def test_a_playlist_on_the_network_plays(tmp_path):
    routes = {"/list.m3u8": playlist("a.ts"), "/a.ts": whole(make_clip(tmp_path / "a.ts").read_bytes())}
    with http_camera(routes) as base:
        assert [picture.recorded for picture in read_network(f"{base}/list.m3u8")] == [True] * 60


@pytest.mark.parametrize(
    "route",
    [
        lambda path: playlist(f"file://{path}"),
        lambda path: playlist(f"file:{path}"),
        lambda path: playlist(f"crypto+file://{path}"),
        lambda path: playlist(f"concat:{path}|{path}"),
        lambda path: playlist(f"subfile,,start,0,end,0,,:{path}"),
        lambda path: whole(f"#EXTM3U\n#EXT-X-STREAM-INF:BANDWIDTH=1\nfile://{path}\n".encode()),
        lambda path: whole(f"ffconcat version 1.0\nfile 'file:{path}'\n".encode()),
        lambda path: lambda _: (302, {"Location": f"file://{path}", "Content-Length": 0}, []),
    ],
)
def test_an_address_cannot_lead_to_a_local_file(tmp_path, route):
    private = make_clip(tmp_path / "private.ts", seconds=0.2)
    os.utime(private, (0, 0))
    with http_camera({"/list.m3u8": route(private)}) as base, pytest.raises(UserError, match=r"leads off|404"):
        next(read_network(f"{base}/list.m3u8"))
    assert private.stat().st_atime == 0


def test_a_web_page_is_no_camera():
    with http_camera({"/": whole(b"<html><body>Sign in</body></html>")}) as base:
        with pytest.raises(UserError, match="not lead to a supported video"):
            next(read_network(f"{base}/"))
        with pytest.raises(UserError, match="no stream at this path"):
            next(read_network(f"{base}/video"))


def test_an_oversized_stream_is_refused_at_once(tmp_path):
    ffmpeg("-f lavfi -i color=red:8400x8400:d=0.04 -f mpjpeg", tmp_path / "huge")
    route = endless(lambda: [(tmp_path / "huge").read_bytes()])
    with http_camera({"/video": route}) as base, pytest.raises(UserError, match="got 8400x8400"):
        next(read_network(f"{base}/video"))


def test_a_decoder_slower_than_the_camera_skips_to_keyframes(tmp_path):
    fast = make_clip(tmp_path / "fast.ts", "1280x720", 30 / 9000, rate=9000).read_bytes()
    with http_camera({"/video": endless(lambda: repeat(fast))}) as base:
        picture = next(picture for picture in islice(read_network(f"{base}/video"), 50_000) if picture.skipped)
    assert picture.cut == (picture.skipped > 8)


def test_a_change_of_codec_within_one_connection_ends_in_good_frames(tmp_path, monkeypatch):
    monkeypatch.setattr(streaming, "TIMEOUT", 0.3)
    old = make_clip(tmp_path / "old.ts").read_bytes()
    new = make_clip(tmp_path / "new.ts", "128x96", encoding=H265).read_bytes()
    start = iter([old])
    route = endless(lambda: chain(start, (time.sleep(0.1) or new for _ in count())))
    with http_camera({"/video": route}) as base, reading(f"{base}/video") as reader:
        assert next_frame(reader, lambda frame: frame.source_size == (128, 96)).cut
