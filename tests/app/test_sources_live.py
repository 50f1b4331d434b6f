"""The live reader: which frames are dropped, loops, pauses and pushed pictures."""

import gc
import queue
import struct
import threading
import time

import av
import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ownflow.app.errors import UserError
from ownflow.app.sources import MAX_JPEG_BYTES, Picture, browser, check_jpeg, live
from ownflow.app.sources.stills import StillDecoder
from tests.rigs.reading import next_frame, reading, trouble
from tests.rigs.rtsp import make_clip
from tests.rigs.waiting import wait_until


def jpeg(shade, size=(160, 120)):
    return cv2.imencode(".jpg", np.full((*size[::-1], 3), (0, 0, shade), np.uint8))[1].tobytes()


def test_only_the_frame_that_is_taken_is_converted_and_no_cut_is_lost():
    rendered, done = [], threading.Event()

    def camera():
        for index in range(10):
            render = lambda size, index=index: rendered.append(index) or np.zeros((*size[::-1], 3))  # noqa: E731
            yield Picture((640, 480), render, index / 30, cut=index == 3, damaged=index == 9)
        done.wait(60)

    with reading("0", camera) as reader:
        wait_until(lambda: reader.status().dropped == 9, "all pictures")
        assert next_frame(reader).cut and rendered == [8]
        assert reader.take(0.05) is None
        done.set()


@pytest.mark.parametrize(("interval", "age", "taken"), [(1, 0, [1, 2]), (1, 100, [2]), (1e-9, 0, [2])])
def test_of_two_frames_that_arrive_together_a_fast_taker_gets_both_while_they_are_fresh(
    monkeypatch, interval, age, taken
):
    monkeypatch.setattr(live, "_GRACE", 60)
    shades = queue.Queue()

    def camera():
        for index, shade in enumerate(iter(shades.get, None)):
            picture = np.full((72, 96, 3), shade, np.uint8)
            yield Picture((96, 72), lambda _, picture=picture: picture, index * interval, time.time() - age)
            shades.task_done()

    with reading("0", camera) as reader:
        for _ in range(10):
            shades.put(0)
            next_frame(reader)
        shades.put(1)
        shades.put(2)
        shades.join()
        assert [frame.rgb[0, 0, 0] for frame in iter(lambda: reader.take(0), None)] == taken
        assert reader.status().dropped == 2 - len(taken)
        shades.put(None)


def test_an_unforeseen_error_is_scrubbed_and_retried():
    attempts = []

    def camera():
        attempts.append(1)
        raise RuntimeError("cannot open rtsp://admin:hunter2@cam/live")

    with reading("0", camera) as reader:
        assert trouble(reader).reason.endswith("RuntimeError: cannot open rtsp://***@cam/live")
        wait_until(lambda: len(attempts) > 1, "a second attempt")


def test_a_file_loops_no_faster_than_its_own_rate(tmp_path):
    with reading(make_clip(tmp_path / "clip.mp4", seconds=0.4, rate=10)) as reader:
        laps = [next_frame(reader, lambda frame: frame.cut) for _ in range(4)]
    played = laps[-1].time - laps[0].time
    assert played > 0.8 and laps[-1].captured_at - laps[0].captured_at > played - 0.3


def test_a_paused_recording_steps_one_frame_at_a_time(tmp_path):
    with reading(make_clip(tmp_path / "clip.mp4")) as reader:
        reader.pause(True)
        times, dropped = [next_frame(reader).time], reader.status().dropped
        for _ in range(2):
            threading.Event().wait(0.15)
            times.append(next_frame(reader).time)
        assert np.diff(times) == pytest.approx([1 / 30] * 2)
        assert reader.status().dropped == dropped
        assert reader.stop(60)


def test_a_file_that_turns_unreadable_fails_and_recovers(tmp_path):
    clip = make_clip(tmp_path / "clip.mp4", seconds=0.1)
    with reading(clip) as reader:
        next_frame(reader)
        away = clip.rename(tmp_path / "away")
        assert trouble(reader, "no such file").state == "failed"
        away.rename(clip)
        wait_until(lambda: reader.status().state == "running", "the file to play again")


@pytest.mark.parametrize("source", ["demo", "demo:pole"])
def test_a_demo_moves(source):
    with reading(source) as reader:
        first, second = next_frame(reader), next_frame(reader)
    assert first.rgb.shape == (72, 96, 3) and first.rgb.dtype == np.uint8
    assert (first.cut, second.cut) == (True, False) and (first.rgb != second.rgb).any()


def test_a_browser_feeds_leaves_and_returns(monkeypatch):
    monkeypatch.setattr(browser, "PATIENCE", 0.3)
    with reading("browser") as reader:
        assert trouble(reader, "no browser is sending").state == "reconnecting"
        for shade, size in [(200, (160, 120)), (100, (120, 160))]:
            reader.push(jpeg(shade, size))
            frame = next_frame(reader)
            assert frame.rgb.mean((0, 1)) == pytest.approx([shade, 0, 0], abs=3)
            assert (frame.source_size, frame.cut) == (size, True)
        trouble(reader, "no browser is sending")
        assert reader.stop(60)


def test_nothing_is_given_out_after_sharing_ends():
    with reading("browser") as reader:
        reader.push(jpeg(200))
        wait_until(lambda: reader.status().state == "running", "the picture")
        reader.end_sharing()
        assert reader.take(0) is None and reader.status().state == "reconnecting"
        reader.push(jpeg(100))
        frame = next_frame(reader)
        assert frame.cut and frame.rgb[0, 0, 0] == pytest.approx(100, abs=3)
        assert frame.original().shape == (120, 160, 3) and frame.original((80, 60)).shape == (60, 80, 3)


def test_a_limit_on_the_rate_drops_nothing_and_keeps_cuts():
    taken = threading.Semaphore(0)

    def camera():
        for index in range(13):
            yield Picture((96, 72), lambda _, index=index: np.full((72, 96, 3), index), index / 30, cut=index == 7)
            if index % 6 == 0:
                taken.acquire(timeout=60)

    with reading("0", camera, fps=5) as reader:
        frames = []
        for _ in range(3):
            frames.append(next_frame(reader))
            dropped = reader.status().dropped
            taken.release()
    assert [(frame.rgb[0, 0, 0], frame.cut) for frame in frames] == [(0, False), (6, False), (12, True)]
    assert dropped == 0


def test_half_a_jpeg_is_never_learned_from():
    noise = cv2.imencode(".jpg", np.random.default_rng(0).integers(0, 256, (120, 160, 3), np.uint8))[1].tobytes()
    with reading("browser") as reader:
        reader.push(noise[: len(noise) // 2])
        trouble(reader, "damaged JPEG")
        assert reader.take(0) is None
        reader.push(noise)
        assert next_frame(reader).source_size == (160, 120)


def test_a_dropped_picture_is_freed_without_the_garbage_collector():
    def held():
        return sum(type(thing) in (av.VideoFrame, av.VideoCodecContext) for thing in gc.get_objects())

    gc.disable()
    try:
        before = held()
        for _ in range(5):
            StillDecoder().decode(jpeg(0)).render((64, 64))
        assert held() <= before
    finally:
        gc.enable()


def test_a_pushed_picture_is_checked_before_it_is_decoded():
    def claiming(width, height):
        return jpeg(0).replace(struct.pack(">BHH", 8, 120, 160), struct.pack(">BHH", 8, height, width))

    assert check_jpeg(claiming(7680, 4320)) == (7680, 4320)
    png = cv2.imencode(".png", np.zeros((64, 64), np.uint8))[1].tobytes()
    for data, cause in [
        (claiming(60000, 60000), "too large"),
        (png, "a JPEG"),
        (bytes(MAX_JPEG_BYTES + 1), "may have"),
    ]:
        with pytest.raises(UserError, match=cause):
            check_jpeg(data)
    with reading("demo") as reader, pytest.raises(UserError, match="only a 'browser' source"):
        reader.push(jpeg(0))


@given(st.integers(0, 700), st.binary(max_size=8))
def test_a_mangled_jpeg_is_a_picture_or_a_refusal(at, junk):
    mailbox, data = browser.Mailbox(), jpeg(90)
    try:
        mailbox.push(data[:at] + junk + data[at + 4 :])
        assert next(mailbox.pictures()).render((64, 64)).shape == (64, 64, 3)
    except UserError as error:
        assert "JPEG" in str(error) or "too large" in str(error)
