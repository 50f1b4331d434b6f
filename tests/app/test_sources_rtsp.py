"""What real RTSP cameras do, played by MediaMTX and ffmpeg."""

import signal
import threading
import time
import traceback
from itertools import islice

import numpy as np
import psutil
import pytest

from ownflow.app.errors import UserError
from ownflow.app.sources import Sizing, parse_source, rtsp, streaming
from ownflow.app.sources.files import read_video
from ownflow.app.sources.live import RETRY_DELAYS, LiveReader
from ownflow.app.sources.network import read_network
from ownflow.app.sources.pulse import STALL
from tests.rigs.reading import hurry, next_frame, reading, trouble
from tests.rigs.rtsp import H264, H265, RtspServer, make_clip
from tests.rigs.waiting import wait_until

PASSWORD = "p@ss#w*rd!"


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return make_clip(tmp_path_factory.mktemp("clip") / "clip.mp4", seconds=4)


@pytest.fixture(scope="module")
def server(tmp_path_factory, clip):
    with RtspServer(tmp_path_factory.mktemp("rtsp"), ("admin", PASSWORD), tls=True, hls=True) as server:
        server.publish(clip)
        yield server


def truth(clip):
    return {picture.render((96, 72)).tobytes() for picture in read_video(clip, print)}


@pytest.mark.parametrize(
    "form",
    [
        "rtsp://admin:{password}@127.0.0.1:{server.port}/cam",
        "rtsps://admin:{password}@127.0.0.1:{server.tls_port}/cam",
        "https://admin:{password}@127.0.0.1:{server.hls_port}/cam/index.m3u8",
    ],
)
def test_a_camera_gives_its_own_pictures_in_order(server, clip, form):
    authority = server.authority.cert_pem.bytes().decode()
    with reading(form.format(password=PASSWORD, server=server), certificate=authority) as reader:
        frames = [next_frame(reader) for _ in range(10)]
        status = reader.status()
    assert (status.state, status.reason, status.size) == ("running", None, (160, 120))
    assert {frame.rgb.tobytes() for frame in frames} <= truth(clip)
    assert frames[0].cut and (np.diff([frame.time for frame in frames]) > 0).all()


def test_a_slow_learner_gets_the_newest_frame_and_drops_are_counted(server):
    with reading(f"rtsp://127.0.0.1:{server.port}/cam", user="admin", password=PASSWORD) as reader:
        frame = next_frame(reader)
        for _ in range(3):
            dropped = reader.status().dropped
            wait_until(lambda: reader.status().dropped >= dropped + 10, "frames to be dropped")  # noqa: B023
            before, frame = frame, next_frame(reader)
            assert frame.time - before.time > 10 / 30
            assert frame.captured_at > before.captured_at


def test_joining_h265_between_keyframes_shows_no_grey_frame(server, tmp_path):
    clip = make_clip(tmp_path / "h265.mp4", seconds=4, encoding=H265.replace("keyint=15", "keyint=40"))
    server.publish(clip, "h265")
    with reading(server.url("h265")) as first:
        next_frame(first)
        with reading(server.url("h265")) as late:
            assert {next_frame(late).rgb.tobytes() for _ in range(5)} <= truth(clip)


@pytest.mark.parametrize(
    ("form", "cause"),
    [
        ("rtsp://admin:hunter2@127.0.0.1:{server.port}/cam?token=hunter2", "user or the password"),
        ("rtsp://127.0.0.1:{server.port}/cam?token=hunter2", "user or the password"),
        ("rtsp://admin:{password}@127.0.0.1:{server.port}/wrong?token=hunter2", "no stream at this path"),
        ("rtsps://admin:hunter2@127.0.0.1:{server.tls_port}/cam", "certificate of 127.0.0.1 is not trusted"),
        ("https://admin:hunter2@127.0.0.1:{server.hls_port}/cam/index.m3u8", "is not trusted"),
    ],
)
def test_a_refusal_names_its_cause_and_no_secret(server, form, cause):
    spec = parse_source(form.format(password=PASSWORD, server=server))
    with pytest.raises(UserError, match=cause) as refusal:
        next(read_network(spec.location))
    assert refusal.value.__context__ is None
    assert "hunter2" not in "".join(traceback.format_exception(refusal.value))


def test_a_port_without_tls_is_named_as_the_cause(server, monkeypatch):
    monkeypatch.setattr(rtsp, "TIMEOUT", 0.5)
    with pytest.raises(UserError, match="TLS"):
        next(read_network(server.url().replace("rtsp", "rtsps")))


def test_a_cameras_own_certificate_is_accepted_by_the_fingerprint_that_the_status_shows(server, clip):
    url = server.url().replace("rtsp", "rtsps").replace(str(server.port), str(server.tls_port))
    with reading(url, certificate="ab" * 32) as reader:
        fingerprint = trouble(reader, "not trusted").fingerprint
        assert reader.take(0) is None
    with reading(url, certificate=fingerprint) as reader:
        assert next_frame(reader).rgb.tobytes() in truth(clip)


def test_a_camera_that_offers_only_udp_plays(tmp_path, clip):
    with RtspServer(tmp_path, ("admin", PASSWORD), udp=True) as server:
        server.publish(clip)
        with reading(server.url()) as reader:
            assert {next_frame(reader).rgb.tobytes() for _ in range(5)} <= truth(clip)


@pytest.mark.parametrize(
    ("rate", "keyframes"), [(0.7, 1), (30, 120)], ids=["pictures far apart", "keyframes far apart"]
)
def test_a_sparse_camera_is_never_called_lost(server, tmp_path, monkeypatch, rate, keyframes):
    hurry(monkeypatch, stall=1 if rate < 1 else 2)
    monkeypatch.setattr(streaming, "TIMEOUT", 0.5)
    encoding = f"{H264} -g {keyframes}"
    camera = server.publish(make_clip(tmp_path / "a.mp4", seconds=12, rate=rate, encoding=encoding), f"a{keyframes}")
    frames, states = [], set()
    with reading(server.url(f"a{keyframes}")) as reader:

        def watch():
            frames.extend(filter(None, [reader.take(0)]))
            states.add(reader.status().state)
            return len(frames) == 4

        wait_until(watch, "four frames")
    camera.kill()
    assert "reconnecting" not in states and [frame.cut for frame in frames] == [True, False, False, False]


def test_a_camera_that_is_down_comes_up_dies_and_returns_changed(tmp_path, clip):
    other = make_clip(tmp_path / "other.mp4", "128x96", encoding=H265)
    server = RtspServer(tmp_path)
    with reading(server.url()) as reader:
        assert trouble(reader, "refused").state == "reconnecting"
        assert reader.take(0.1) is None
        with server:
            camera = server.publish(clip)
            first = next_frame(reader)
            camera.kill()
            assert trouble(reader).state == "reconnecting"
            reader.take(0)
            assert reader.take(0.3) is None
            server.publish(other)
            again = next_frame(reader)
            assert (again.cut, again.source_size, reader.status().state) == (True, (128, 96), "running")
            assert again.time > first.time
    assert max(RETRY_DELAYS) <= 5


def test_a_freeze_with_the_socket_open_is_noticed_and_outlived(server, tmp_path, clip):
    camera = server.publish(clip, "freezes")
    with RtspServer(tmp_path) as other:
        other.publish(clip)
        with reading(server.url("freezes")) as a, reading(other.url()) as b, reading(server.url()) as healthy:
            for reader in (a, b, healthy):
                next_frame(reader)
            for process in (camera, other.process):
                process.send_signal(signal.SIGSTOP)
            assert trouble(a, "no new picture").state == trouble(b, "no new picture").state == "reconnecting"
            assert trouble(b, "sent nothing").rate == 0
            assert healthy.status().state == "running" and STALL < 10
            camera.kill()
            server.publish(clip, "freezes")
            other.process.send_signal(signal.SIGCONT)
            other.publish(clip)
            for reader in (a, b):
                reader.take(0)
                next_frame(reader)
                assert reader.status().state == "running"


def test_stopping_while_connecting_or_reading_is_clean_fifty_times_over(server):
    me, spec = psutil.Process(), parse_source(server.url())
    list(islice(read_network(spec.location), 1))
    files, threads = me.num_fds(), threading.active_count()
    readers = []
    for turn in range(50):
        readers.append(LiveReader(spec, Sizing()).start())
        if turn % 10:
            time.sleep(turn / 2000)
        else:
            next_frame(readers[-1])
        readers[-1].stop(0)
    assert all(reader.stop(60) for reader in readers)
    assert me.num_fds() <= files and threading.active_count() <= threads
