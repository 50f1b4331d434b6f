"""Small HTTP cameras: careless MJPEG, snapshots, logins and freezes."""

import hashlib
import io
import threading
import time
from itertools import count, islice, pairwise
from urllib.request import parse_http_list, parse_keqv_list

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from ownflow.app.sources import live
from ownflow.app.sources.mjpeg import split
from ownflow.app.sources.network import read_network
from tests.rigs.http_camera import endless, http_camera, whole
from tests.rigs.reading import hurry, next_frame, reading, trouble
from tests.rigs.waiting import wait_until

MULTIPART = b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace; boundary=frame\r\n"
PART = b"--frame\r\nContent-Type: image/jpeg\r\n\r\n"


def image(number, suffix=".jpg"):
    """Its red gives its number, and its green is a pattern."""
    bgr = np.full((48, 64, 3), (0, 0, number * 10 % 250), np.uint8)
    bgr[:, :32, 1] = 100
    return cv2.imencode(suffix, bgr)[1].tobytes()


def numbers(pictures):
    return [round(picture.render((64, 64))[..., 0].mean() / 10) for picture in pictures]


def with_thumbnail(jpeg):
    out = io.BytesIO()
    Image.open(io.BytesIO(jpeg)).save(out, "JPEG", progressive=True, comment=image(20), restart_marker_rows=1)
    return out.getvalue()


@pytest.mark.parametrize(
    ("start", "part"),
    [
        (MULTIPART + b"\r\n", lambda n: b"Content-Type: image/jpeg\r\n\r\n" + image(n) + b"\r\n--frame\r\n"),
        (MULTIPART + b"\r\n", lambda n: image(n) + b"\r\n" + PART),
        (MULTIPART, lambda n: b"--frame\r\nContent-Length: 700\r\n\r\n" + image(n) + b"\r\n"),
        (MULTIPART + b"Content-Length: 700\r\n\r\n", lambda n: PART + image(n)),
        (MULTIPART + b"\r\n", lambda n: b"other\nContent-length: 5\n\n" + image(n) + bytes(100)),
        (MULTIPART + b"\r\n", lambda n: PART + image(n)[:-2] + b"\r\n"),
        (MULTIPART + b"\r\n", lambda n: PART + image(9)[:-30] + PART + image(n)),
        (MULTIPART + b"\r\n", lambda n: PART + with_thumbnail(image(n))),
        (MULTIPART + b"\r\n", lambda n: PART + image(n, ".png")),
        (b"HTTP/1.1 200 OK\nContent-Type: text/html\n\n", lambda n: PART + image(n)),
        (b"HTTP/1.1 200 OK\r\nContent-Type: image/jpeg\r\n\r\n", image),
        (b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n", lambda n: b"%x\r\n%b\r\n" % (len(j := image(n)), j)),
    ],
    ids=[
        "no first boundary",
        "no first headers",
        "no blank line",
        "a length for the whole",
        "wrong boundary and length",
        "no end marker",
        "torn pictures between",
        "a thumbnail",
        "PNG",
        "wrong type",
        "bare",
        "chunked",
    ],
)
def test_careless_mjpeg_plays(start, part):
    with http_camera({"/video": lambda _: (None, {}, [start, *map(part, range(6))])}) as base:
        pictures = list(islice(read_network(f"{base}/video"), 5))
    assert numbers(pictures) == [0, 1, 2, 3, 4]
    assert [picture.cut for picture in pictures] == [True] + [False] * 4


@given(st.lists(st.integers(0, 3000), max_size=30), st.text("-\r\n: frame", max_size=20))
def test_pictures_are_found_however_the_data_is_chopped(cuts, between):
    pictures = [image(0), with_thumbnail(image(1)), image(2, ".png"), image(3)]
    data, edges = between.encode().join([b"", *pictures, b""]), [0, *sorted(cuts), None]
    assert list(split(data[a:b] for a, b in pairwise(edges))) == pictures


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_a_snapshot_address_is_one_stream_despite_repeats_and_slips(suffix):
    good = [whole(image(n, suffix)) for n in range(5)]
    answers = iter([*good[:2], good[1], lambda _: (503, {}, []), good[2], whole(image(9, suffix)[:-30]), *good[3:]])
    with http_camera({"/snap": lambda request: next(answers)(request)}) as base:
        pictures = list(islice(read_network(f"{base}/snap"), 5))
    assert numbers(pictures) == [0, 1, 2, 3, 4]
    assert [picture.cut for picture in pictures] == [True] + [False] * 4


@pytest.mark.parametrize("algorithm", ["MD5", "SHA-256"])
def test_a_digest_login_is_answered_also_when_its_nonce_changes(algorithm):
    shots = count()
    nonces = iter("aaabbbbbbbbb")

    def digest(*parts):
        return hashlib.new(algorithm.replace("-", ""), ":".join(parts).encode()).hexdigest()

    def guarded(request):
        nonce, terms = next(nonces), parse_keqv_list(parse_http_list(request.headers.get("Authorization", "")[7:]))
        secret, target = digest("admin", "cam", "p@ss"), digest("GET", request.path)
        if not terms or terms["response"] != digest(secret, nonce, terms["nc"], terms["cnonce"], "auth", target):
            challenge = f'Digest realm="cam", qop="auth", nonce="{nonce}", algorithm={algorithm}'
            return 401, {"WWW-Authenticate": challenge}, []
        return whole(image(next(shots)))(request)

    with http_camera({"/snap": guarded}) as base:
        assert numbers(islice(read_network(f"{base}/snap?c=1".replace("//", "//admin:p@ss@")), 4)) == [0, 1, 2, 3]


@pytest.mark.parametrize("status", [401, 403, 429])
def test_a_refused_login_is_repeated_ever_later_or_when_the_user_says(status):
    logins, unlocked = [], threading.Event()

    def guarded(request):
        if "Authorization" not in request.headers:
            return 401, {"WWW-Authenticate": 'Basic realm="cam"'}, []
        logins.append(1)
        return whole(image(len(logins)))(request) if unlocked.is_set() else (status, {}, [])

    with http_camera({"/snap": guarded}) as base, reading(f"{base}/snap", user="admin", password="x") as reader:
        for attempt, wait in enumerate([30, 60, 120, 240, 480, 900, 900], 1):
            assert wait / 2 < wait_until(lambda: reader.status().retry_in, "a refusal") <= wait
            assert len(logins) == attempt and str(status) in reader.status().reason
            if attempt == 7:
                unlocked.set()
            reader.retry()
        next_frame(reader)
        assert (reader.status().state, reader.status().retry_in) == ("running", None)


@pytest.mark.parametrize("freeze", ["silent", "repeating", "snapshots"])
def test_a_frozen_camera_is_not_live_again_until_a_new_picture_comes(monkeypatch, freeze):
    hurry(monkeypatch, stall=0.3)
    monkeypatch.setattr(live, "RETRY_DELAYS", (0.01,))
    shots, thawed, visits = count(), threading.Event(), []

    def shot():
        return image(next(shots) if thawed.is_set() else min(next(shots), 9))

    def stream():
        while True:
            yield PART + (last := shot())
            time.sleep(0.02)
            if freeze == "silent" and last == image(9):
                thawed.wait(60)

    def route(request):
        visits.append(1)
        return (whole(shot()) if freeze == "snapshots" else endless(stream))(request)

    with http_camera({"/video": route}) as base, reading(f"{base}/video") as reader:
        wait_until(lambda: len(visits) > 1 and reader.status().reason and next(shots) > 10, "the freeze")
        reader.take(0), reader.take(0)
        enough = len(visits) + 3
        while len(visits) < enough:
            assert reader.take(0.005) is None and reader.status().state == "reconnecting"
        thawed.set()
        next_frame(reader)


def test_a_covered_lens_is_no_freeze(monkeypatch):
    hurry(monkeypatch, stall=0.01, first_wait=1)
    black = cv2.imencode(".jpg", np.zeros((48, 64, 3), np.uint8))[1].tobytes()
    with http_camera({"/snap": whole(black)}) as base:
        monkeypatch.setattr("ownflow.app.sources.pulse.LINGER", 30)
        assert len(list(islice(read_network(f"{base}/snap"), 6))) == 6


def test_a_slow_camera_is_healthy(monkeypatch):
    hurry(monkeypatch, stall=0.2)
    route = endless(lambda: (PART + image(n) + (time.sleep(0.5 * bool(n)) or b"") for n in count()))
    with http_camera({"/video": route}) as base, reading(f"{base}/video") as reader:
        frames = [next_frame(reader)]
        while len(frames) < 5:
            assert reader.status().state == "running"
            frames.extend(filter(None, [reader.take(0.02)]))
        assert reader.status().rate > 0
    assert [frame.cut for frame in frames] == [True] + [False] * 4


def test_a_camera_that_never_answers_is_reported(monkeypatch):
    hurry(monkeypatch, stall=0.2)
    over = threading.Event()
    with http_camera({"/": lambda _: (None, {}, [over.wait(60) and b""])}) as base:
        with reading(base) as reader:
            assert trouble(reader).state == "reconnecting"
        over.set()
