import json

import cv2
import numpy as np
import pytest

from tests.rigs.server import PATIENCE, closing, receive

STAMP = {"seq", "captured_at", "dt"}


def share(camera, red, size=(320, 240)):
    camera.send(cv2.imencode(".jpg", np.full((*size[::-1], 3), (0, 0, red), np.uint8))[1].tobytes())
    assert camera.recv(PATIENCE) == "ok"


def test_each_client_gets_its_own_fields_of_ever_newer_frames(server):
    with server.socket("demo/ws?fields=flow,frame.jpeg") as one, server.socket("demo/ws?fields=parts") as two:
        pairs = [(receive(one), receive(two)) for _ in range(5)]
        assert server.status("demo")["clients"] == 2
    for messages, names in zip(zip(*pairs, strict=True), ({"flow", "frame.jpeg"}, {"parts"}), strict=True):
        assert all(message.keys() == names | STAMP for message in messages)
        assert (np.diff([message["seq"] for message in messages]) > 0).all()
    server.wait_for("demo", lambda s: s["clients"] == 0)


def test_a_paused_stream_sends_its_frame_to_a_newcomer_and_again_for_new_fields(paused):
    expected = paused.snapshot("demo", "flow")
    with paused.socket("demo/ws?fields=flow") as socket:
        first = receive(socket)
        socket.send(json.dumps({"fields": ["gauges.json", "prediction.2.jpeg", "roles.packed"]}))
        second = receive(socket)
    np.testing.assert_array_equal(first["flow"], expected["flow"])
    assert second.keys() == {"gauges.json", "prediction.2.jpeg", "roles.packed"} | STAMP
    assert first["seq"] == second["seq"] == expected["seq"]
    assert json.loads(second["gauges.json"].tobytes())["losses"] == paused.status("demo")["losses"]


def test_a_hidden_tab_has_two_frames_waiting_and_its_next_one_is_current(server):
    with server.socket("demo/ws?fields=frame&ack=1") as socket:
        last = [receive(socket), receive(socket)][-1]
        now = server.wait_for("demo", lambda s: s["seq"] > last["seq"] + 15)["seq"]
        with pytest.raises(TimeoutError):
            socket.recv(0)
        socket.send(json.dumps({"ack": int(last["seq"])}))
        assert receive(socket)["seq"] >= now


@pytest.mark.parametrize(
    ("path", "say", "code", "cause"),
    [
        ("nobody/ws", None, 4404, "no stream 'nobody'"),
        ("demo/ws?fields=flwo", None, 4400, "no field 'flwo'"),
        ("demo/ws", '{"fields": ["flow.jpeg"]}', 4400, "jpeg format is for frame"),
        ("demo/ws", "hello", 4400, "not valid JSON"),
        ("demo/ws", " " * 5000, 4400, "at most 4096"),
        ("demo/camera", None, 4400, "only a 'browser' stream"),
        ("eye/camera", b"GIF89a", 4400, "expected a JPEG"),
        ("eye/camera", b"\xff\xd8\xff\xc0\0\x11\x08\xff\xff\xff\xff" + bytes(99), 4400, "too large"),
    ],
)
def test_a_bad_socket_is_closed_with_its_cause(paused, path, say, code, cause):
    with paused.socket(path) as socket:
        if say:
            socket.send(say)
        closed_with, reason = closing(socket)
    assert closed_with == code and cause in reason


def test_a_browser_feeds_a_stream_with_up_to_8k_pictures(paused):
    waiting = paused.wait_for("eye", lambda s: s["state"] == "reconnecting" and s["tuning"])
    assert "no browser" in waiting["reason"]
    assert "no frame yet" in paused.call("GET", "eye/fields/flow", 409).json()["detail"]

    with paused.socket("eye/camera") as camera, paused.socket("eye/ws?fields=frame") as viewer:
        for (width, height), red in (((320, 240), 200), ((7680, 4320), 90)):
            share(camera, red, (width, height))
            assert np.abs(receive(viewer)["frame"].mean((0, 1)) - (red, 0, 0)).max() < 4
            paused.wait_for("eye", lambda s, size=[width, height]: s["source_size"] == size)


def test_a_phone_resumes_its_own_stream_and_leaves_no_picture_when_it_stops(paused):
    with paused.socket("eye/camera?sender=phone") as stranded, paused.socket("eye/camera?sender=other") as rival:
        assert closing(rival)[0] == 4409
        with paused.socket("eye/camera?sender=phone") as camera:
            share(camera, 200)
            assert closing(stranded)[0] == 4409
            seq = paused.wait_for("eye", lambda s: s["held"])["held"][-1][1]
    paused.wait_for("eye", lambda s: not s["sharing"] and not s["held"])
    for path in ("fields/frame", f"fields/frame?seq={seq}"):
        assert "no browser" in paused.call("GET", f"eye/{path}", 409).text
    with paused.socket("eye/ws?fields=frame") as viewer, pytest.raises(TimeoutError):
        viewer.recv(0.3)


def test_removing_a_stream_closes_its_sockets(paused):
    paused.add("brief", "browser")
    with paused.socket("brief/ws") as socket:
        paused.wait_for("brief", lambda s: s["clients"] == 1)
        paused.call("DELETE", "brief", 204)
        assert closing(socket)[0] == 4404
    paused.call("GET", "brief", 404)
