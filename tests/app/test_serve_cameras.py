"""The service on real RTSP cameras: MediaMTX, with ffmpeg publishing."""

import io
import shutil
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote

import numpy as np
import pytest

from ownflow.agent import Checkpoint
from tests.rigs.rtsp import RtspServer, make_clip
from tests.rigs.server import PATIENCE, receive, serve, without_click_model
from tests.rigs.waiting import free_port, wait_until

FIELDS = ("flow", "features", "affordance", "prediction")
USER, PASSWORD, KEY = "operator7", "zebra@#&quartz", "sesame42"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Two cameras behind a password. `door` is named on the command line."""
    folder = tmp_path_factory.mktemp("cameras")
    clip = make_clip(folder / "clip.mp4", rate=10)
    with RtspServer(folder, login=(USER, PASSWORD)) as cameras:
        cameras.publish(clip, "door")
        with serve(
            folder, f"door={cameras.url('door')}?key={KEY}", log_level="debug", models=without_click_model(folder)
        ) as server:
            server.wait_running("door", frames=1)
            yield server, cameras, clip


def all_differ(arrays):
    return all(a.std() > 0 for a in arrays) and not any(map(np.array_equal, arrays, arrays[1:], strict=False))


def test_a_camera_gives_changing_fields_over_rest_and_the_websocket(site):
    server, _, _ = site
    for name in FIELDS:
        arrays = []
        for _ in range(3):
            server.wait_running("door", frames=1)
            arrays.append(np.load(io.BytesIO(server.call("GET", f"door/fields/{name}").content)))
        assert all_differ(arrays), name
    with server.socket(f"door/ws?fields={','.join(FIELDS)}") as client:
        messages = [receive(client) for _ in range(5)]
    for name in FIELDS:
        assert all_differ([message[name] for message in messages]), name
    status = server.status("door")
    assert (status["source_size"], status["size"]) == ([160, 120], [96, 72]) and status["steps"] > 5


def test_a_camera_that_is_down_frozen_or_dead_leaves_the_other_alone(site):
    server, cameras, clip = site
    server.change("door", paused=True)

    def lost():
        status = server.wait_for("yard", lambda s: s["state"] == "reconnecting")
        server.change("door", paused=False)
        server.wait_running("door", frames=5)
        server.change("door", paused=True)  # It is spared while the other is waited for.
        late = server.status("yard")["seq"] - status["seq"]
        assert status["reason"] and late <= 3  # Those in the decoder, the reader and the step; none invented.

    server.add("yard", f"rtsp://127.0.0.1:{cameras.port}/yard", user=USER, password=PASSWORD)
    server.change("yard", learning=False)
    lost()
    camera = cameras.publish(clip, "yard")
    server.wait_running("yard")
    camera.send_signal(signal.SIGSTOP)
    lost()
    camera.kill()
    camera = cameras.publish(clip, "yard")
    server.wait_running("yard")
    camera.kill()
    lost()
    assert server.status("door")["restarts"] == server.status("yard")["restarts"] == 0
    assert "yard: reconnecting: " in server.output()
    server.call("DELETE", "yard", 204)


def test_what_was_learned_is_saved_unasked(site):
    server, _, _ = site
    server.wait_for("door", lambda s: s["saves"])
    slots = server.state.glob("streams/door/learned/checkpoint-*")
    assert max(Checkpoint.read(path).meta["agent"]["steps"] for path in slots) > 0


def test_a_camera_s_password_and_address_are_corrected_with_nothing_lost(site):
    server, cameras, _ = site
    server.call("POST", "door/labels", json={"label": "mat", "x": 40, "y": 30})
    before = server.change("door", password="mistyped", paused=False)
    refused = server.wait_for("door", lambda s: s["retry_in"])
    assert refused["state"] == "reconnecting" and "password" in refused["reason"]
    assert server.call("PATCH", "door", 422, json={"source": "demo"}).json()["field"] == "source"
    server.change("door", source=f"rtsp://127.0.0.1:{cameras.port}/door", password=PASSWORD)
    after = server.wait_running("door")
    assert after["steps"] >= before["steps"] and "mat" in after["labels"] and after["restarts"] == 0
    server.change("door", source=f"{cameras.url('door')}?key={KEY}")
    assert not any(b"quartz" in path.read_bytes() for path in server.state.glob("streams/door/*.json"))


def test_fifty_streams_are_removed_while_they_start_or_connect(site):
    server, _, _ = site
    server.change("door", paused=True)
    main = server.processes()[0]
    before = main.num_fds()

    def come_and_go(number):
        with socket.create_server(("127.0.0.1", 0)) as mute:
            mute.settimeout(PATIENCE)
            server.add(f"brief{number}", f"rtsp://127.0.0.1:{mute.getsockname()[1]}/cam")
            connected = [mute.accept()[0]] if number % 17 == 0 else []
            server.call("DELETE", f"brief{number}", 204)
            for connection in connected:
                with connection:
                    connection.settimeout(PATIENCE)
                    while connection.recv(4096):  # The end of the file shows that the worker is gone.
                        pass

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(come_and_go, range(50)))
    server.change("door", paused=False)
    assert server.wait_running("door")["restarts"] == 0 and len(server.workers()) == 1
    wait_until(lambda: main.num_fds() <= before + 2, "file handles to be released")
    assert main.num_threads() < 50
    assert [path.name for path in server.state.glob("streams/*")] == ["door"]


def test_no_output_holds_a_secret(site):
    server, cameras, _ = site
    server.change("door", paused=True)
    server.add("wrong", f"rtsp://{USER}:{quote(PASSWORD, safe='')}x@127.0.0.1:{cameras.port}/door?key={KEY}")
    server.add("absent", f"http://{USER}:{PASSWORD}@127.0.0.1:{free_port()}/video?token={KEY}")
    server.wait_for("wrong", lambda s: "password" in str(s["reason"]))
    server.wait_for("absent", lambda s: s["reason"])
    source = f"rtsp://{USER}:{PASSWORD}@127.0.0.1:1/x?key={KEY}"
    answers = [
        server.call("GET", ""),
        server.http.get("/metrics"),
        server.http.get(f"/healthz?token={KEY}"),
        server.call("GET", "door/checkpoint?everything=true"),
        server.call("GET", "wrong/fields/flow", 409),
        server.call("POST", "", 409, json={"name": "door", "source": source}),
        server.call("POST", "", 422, json={"source": source.replace("rtsp", "ftp")}),
        server.call("POST", "", 422, json={"source": [source], "passwrod": PASSWORD}),
        server.call("POST", "", 422, json={"name": source, "source": "demo"}),
    ]
    for name in ("wrong", "absent"):
        server.call("DELETE", name, 204)
    stored = [path.read_bytes() + bytes(path) for path in server.state.rglob("*") if path.is_file()]
    commands = [" ".join(process.cmdline()).encode() for process in server.processes()[1:]]
    for output in (server.output().encode(), *(answer.content for answer in answers), *stored, *commands):
        assert not any(secret.encode() in output for secret in (USER, "zebra", "quartz", KEY))


def test_a_playlist_added_through_the_api_cannot_lead_to_a_local_file(site):
    server, _, clip = site
    served = clip.with_name("served")
    served.mkdir()
    private = make_clip(clip.with_name("private.ts"))
    shutil.copy(private, served / "public.ts")
    for name, segment in (("fair", "public.ts"), ("trap", f"file://{private}")):
        lines = ["#EXTM3U", "#EXT-X-TARGETDURATION:2", "#EXTINF:2,", segment, "#EXT-X-ENDLIST"]
        (served / f"{name}.m3u8").write_text("\n".join(lines))
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=served)) as web:
        threading.Thread(target=web.serve_forever, daemon=True).start()
        for name in ("fair", "trap"):
            server.add(name, f"http://127.0.0.1:{web.server_port}/{name}.m3u8")
        server.wait_for("fair", lambda s: s["source_size"])
        assert server.wait_for("trap", lambda s: s["reason"])["source_size"] is None
        for name in ("fair", "trap"):
            server.call("DELETE", name, 204)
        web.shutdown()
