"""From a camera's address to counts and alerts, through a real server, agent, broker and webhook."""

import json
import signal
import time
from contextlib import suppress
from types import SimpleNamespace

import cv2
import httpx
import numpy as np
import psutil
import pytest
from websockets.sync.client import connect

from tests.rigs.http_camera import endless, http_camera
from tests.rigs.receivers import Broker, Hook
from tests.rigs.scripted import SOURCE_SIZE, scenery
from tests.rigs.server import PATIENCE, serve
from tests.rigs.waiting import wait_until

EVENTS = "/api/v1/events"
GATE = [{"name": "gate", "points": [[0.5, 0], [0.5, 1]]}]
TOKEN, VIEW_TOKEN = "a-token-for-everything", "a-token-for-looking-on"


class Yard:
    """A thing goes to and fro across the middle, for as long as the camera is `plugged` in.

    It moves on with each step of the learner, so that a slow machine sees the same motion.
    """

    plugged, server = True, None

    def pictures(self):
        tick = 0
        while self.plugged:
            with suppress(AttributeError, RuntimeError, httpx.HTTPError):  # The server is starting or has been killed.
                tick = self.server.status("yard")["seq"]
            picture, x = scenery() // 2, 70 + 6 * abs(tick % 40 - 20)
            picture[90:160, x : x + 60] = scenery(1)[:70, :60] // 2 + (120, 60, 0)
            yield b"--part\r\nContent-Type: image/jpeg\r\n\r\n" + cv2.imencode(".jpg", picture)[1].tobytes() + b"\r\n"
            time.sleep(0.05)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder, yard = tmp_path_factory.mktemp("site"), Yard()
    routes = {"/yard": endless(yard.pictures, "multipart/x-mixed-replace; boundary=part")}
    with http_camera(routes) as camera, Broker(folder) as broker, Hook() as hook:
        arguments = f"yard={camera}/yard", "--mqtt", f"mqtt://me:hush@127.0.0.1:{broker.port}"
        arguments += "--webhook", f"{hook.url}/hush", "--log-level", "debug"
        settings = {"size": "128x96", "models": folder / "none", "token": TOKEN, "view_token": VIEW_TOKEN}
        with serve(folder, *arguments, **settings) as server:
            yard.server = server
            server.call("PUT", "yard/zones", json=GATE)
            yield SimpleNamespace(server=server, broker=broker, hook=hook, yard=yard)


def stored(server, **wanted):
    return server.http.get(EVENTS, params=wanted).raise_for_status().json()


def follow(server, query=""):
    address = f"ws{server.url.removeprefix('http')}{EVENTS}/ws?{query}"
    return connect(address, additional_headers=server.headers, proxy=None, open_timeout=PATIENCE, close_timeout=0.2)


def next_crossing(socket):
    while (event := json.loads(socket.recv(PATIENCE)))["kind"] != "crossed":
        pass
    return event


def size_of(jpeg):
    return cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR).shape[1::-1]


def test_a_crossing_is_counted_and_sent_everywhere_with_its_picture(site):
    server, broker = site.server, site.broker
    with follow(server, "after=0") as socket:
        event = next_crossing(socket)
    assert (event["stream"], event["zone"], event["end"]) == ("yard", "gate", event["start"])
    assert event["box"][0] < 64 < event["box"][2]
    assert server.call("GET", "yard/counts").json()["lines"]["gate"][event["direction"]] >= 1
    assert f",gate,{event['direction']},," in server.call("GET", "yard/counts.csv").text
    snapshot = server.http.get(f"{EVENTS}/{event['id']}/snapshot.jpg").content
    assert size_of(snapshot) == SOURCE_SIZE
    wait_until(lambda: server.http.get(f"{EVENTS}/{event['id']}/clip.mp4").content[4:8] == b"ftyp", "the clip")
    wait_until(lambda: event["id"] in [each["id"] for each in site.hook.events()], "the webhook")
    wait_until(lambda: snapshot in broker.payloads("ownflow/yard/snapshot"), "the picture")
    wait_until(lambda: int(broker.latest().get(f"ownflow/yard/lines/gate/{event['direction']}", 0)), "the count")
    assert "hush" not in server.output() + server.call("GET", "").text + server.http.get(f"{EVENTS}/overview").text


def test_a_view_only_token_reads_events_and_changes_nothing(site):
    def ask(method, path, **options):
        return site.server.http.request(method, path, headers={"Authorization": f"Bearer {VIEW_TOKEN}"}, **options)

    (event,) = wait_until(lambda: stored(site.server, kind="crossed", limit=1), "a crossing")
    path, zones = f"{EVENTS}/{event['id']}", "/api/v1/streams/yard/zones"
    assert ask("GET", f"{EVENTS}?stream=&kind=&label=&since=&until=&after=&limit=").json()[0]["id"] <= event["id"]
    assert ask("GET", f"{path}/thumbnail.jpg").is_success
    changes = [ask("DELETE", path), ask("POST", f"{path}/usual"), ask("PUT", zones, json=[])]
    assert [response.status_code for response in changes] == [403] * 3
    assert (ask("GET", path).json()["usual"], ask("GET", zones).json()) == (False, GATE)


def test_the_learner_goes_on_while_the_store_cannot_grow(site):
    server, process = site.server, psutil.Process(site.server.process.pid)
    limits = process.rlimit(psutil.RLIMIT_FSIZE)
    process.rlimit(psutil.RLIMIT_FSIZE, (0, limits[1]))
    try:
        server.wait_for("yard", lambda status: "wait in memory" in str(status["notices"]), "the notice")
        waiting = time.time()
        server.wait_running("yard")
        known = len(stored(server))
    finally:
        process.rlimit(psutil.RLIMIT_FSIZE, limits)
    wait_until(lambda: len(stored(server, until=waiting)) > known, "the event that waited")


def test_a_kill_loses_nothing_that_was_told_and_a_client_resumes(site):
    server = site.server
    with follow(server) as socket:
        told = next_crossing(socket)
        server.stop(signal.SIGKILL, group=True)
    server.kill()
    wait_until(lambda: site.broker.latest()["ownflow/status"] == b"offline", "the will")
    server.start()
    assert server.http.get(f"{EVENTS}/{told['id']}").json()["start"] == told["start"]
    assert size_of(server.http.get(f"{EVENTS}/{told['id']}/snapshot.jpg").content) == SOURCE_SIZE
    with follow(server, f"after={told['id']}") as socket:
        later = next_crossing(socket)
    assert later["id"] > told["id"]
    everything = set(range(1, later["id"] + 1))
    wait_until(lambda: {each["id"] for each in site.hook.events()} >= everything, "every event at the webhook")


def test_a_lost_camera_is_an_event_with_its_last_picture_and_a_removed_one_leaves_none(site):
    server = site.server
    server.wait_running("yard")
    site.yard.plugged = False
    (event,) = wait_until(lambda: stored(server, kind="offline"), "the outage")
    assert (event["end"], bool(event["reason"])) == (None, True)
    assert size_of(server.http.get(f"{EVENTS}/{event['id']}/snapshot.jpg").content) == SOURCE_SIZE
    wait_until(lambda: site.broker.latest()["ownflow/yard/status"] == b"offline", "the camera's availability")
    server.http.delete("/api/v1/streams/yard").raise_for_status()
    assert stored(server) == list(server.state.glob("events/pictures/*/*")) == []
