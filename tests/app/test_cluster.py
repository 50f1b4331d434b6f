"""Streams on a real Ray cluster."""

import socket
import sys

import cv2
import numpy as np
import pytest

from ownflow.app.errors import UserError
from ownflow.app.worker.cluster import join
from tests.rigs.cluster import RayCluster, kill_tree
from tests.rigs.http_camera import http_camera
from tests.rigs.rtsp import RtspServer, make_clip
from tests.rigs.server import receive, serve
from tests.rigs.waiting import free_port, wait_until

PASSWORD = "zebra42quartz"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """One camera and two nodes with room for one stream each. The server's own node has none."""
    folder = tmp_path_factory.mktemp("cluster")
    with RayCluster(cpus=[0, 1, 1]) as cluster, RtspServer(folder, login=("admin", PASSWORD)) as cameras:
        cameras.publish(make_clip(folder / "clip.mp4", rate=5))
        sources = f"cam={cameras.url()}", "local=clip.mp4"
        with serve(folder, *sources, "--ray", cluster.address, env=cluster.env, plain=True) as server:
            server.change("cam", paused=True)
            server.wait_for("cam", lambda s: s["held"])
            yield server, cluster, cameras


def test_the_camera_is_decoded_on_a_node_and_a_local_source_waits_for_the_server_s(site):
    server, cluster, cameras = site
    ((actor, node),) = cluster.actors().items()

    def reads_camera(process):
        return any(each.raddr and each.raddr.port == cameras.port for each in process.net_connections())

    assert node > 0 and reads_camera(actor) and not any(map(reads_camera, server.processes()))
    status = server.wait_for("local", lambda s: s["reason"])
    assert status["state"] == "starting" and "1 CPU and 0 GPU on the server's own node" in status["reason"]
    server.call("DELETE", "local", 204)


@pytest.fixture
def second_stream(site):
    server, cluster, _ = site
    server.add("table", "demo")
    server.change("table", paused=True)
    server.wait_for("table", lambda s: s["held"])
    yield
    server.call("DELETE", "table", 204)
    wait_until(lambda: len(cluster.actors()) == 1, "the actor to end")


@pytest.mark.usefixtures("second_stream")
def test_streams_on_two_nodes_share_one_click_model_and_go_on_without_it(site):
    server, _, _ = site
    assert not server.click_models()
    for name in ("cam", "table"):
        server.call("POST", f"{name}/labels", json={"label": "thing", "x": 40, "y": 30})
        wait_until(lambda: not server.call("GET", f"{name}/labels").json()["pending"], "the final outline")  # noqa: B023
        assert server.status(name)["notices"] == []
    (model,) = server.click_models()
    model.kill()
    server.call("POST", "table/outline", json={"x": 20, "y": 20})
    assert "outlines clicks has ended" in server.status("table")["notices"][0]


def test_events_fields_and_checkpoints_cross_the_network(site):
    def seen():
        return [event for event in server.http.get("/api/v1/events?stream=cam&kind=seen").json() if event["snapshot"]]

    server, _, _ = site
    server.call("POST", "cam/labels", json={"label": "mat", "x": 60, "y": 50, "box": [45, 35, 80, 65]})
    server.change("cam", paused=False)
    event = wait_until(seen, "an event")[0]
    jpeg = server.http.get(f"/api/v1/events/{event['id']}/snapshot.jpg").content
    assert cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR).shape == (120, 160, 3)

    before, flow = server.change("cam", paused=True), server.snapshot("cam", "flow")["flow"]
    everything = server.call("GET", "cam/checkpoint?everything=true").content
    after = server.call("PUT", "cam/checkpoint", content=everything).json()
    assert (after["steps"], after["labels"]) == (before["steps"], before["labels"]) and flow.shape == (72, 96, 2)


@pytest.mark.parametrize("victim", ["actor", "node"])
def test_a_stream_resumes_with_its_labels_when_its_actor_or_node_dies(site, victim):
    server, cluster, _ = site
    server.change("cam", paused=False)
    saved = server.wait_for("cam", lambda s: s["steps"])["steps"]  # The click saves them.
    server.call("POST", "cam/labels", json={"label": victim, "x": 40, "y": 30})
    before = server.change("cam", lambda_r=2)
    ((actor, node),) = cluster.actors().items()
    with server.socket("cam/ws") as client:
        kill_tree(actor if victim == "actor" else cluster.nodes[node])
        server.wait_for("cam", lambda s: s["restarts"] > before["restarts"])
        after = server.wait_running("cam", frames=1, timeout=120)
        while receive(client)["seq"] < after["seq"]:
            pass
    assert victim in after["labels"] and after["labels"] == before["labels"]
    assert after["steps"] >= saved > 0 and after["tuning"] == before["tuning"]
    assert "Ray actor" in after["notice"]
    (new_node,) = cluster.actors().values()
    assert victim == "actor" or new_node != node


def test_no_password_reaches_ray_s_logs_or_tables(site):
    server, cluster, _ = site
    tables, logs = cluster.tables(), [path for path in cluster.folder.rglob("*") if path.is_file()]
    assert "ownflow serve" in tables and "WorkerActor" in tables and len(logs) > 10
    assert PASSWORD not in tables + server.output()
    assert not [path for path in logs if PASSWORD.encode() in path.read_bytes()]


def test_a_stream_that_does_not_fit_waits_until_there_is_room(site):
    server, cluster, _ = site
    room = sum(node.is_running() and node.status() != "zombie" for node in cluster.nodes[1:])
    names = [f"extra{n}" for n in range(room)]
    for name in names:
        server.add(name, "browser")
        status = server.wait_for(name, lambda s: s["device"] or (name == names[-1] and s["reason"]))  # noqa: B023
    assert status["state"] == "starting" and "has 0 CPU and 0 GPU free" in status["reason"]
    server.call("DELETE", "cam", 204)
    server.wait_for(names[-1], lambda s: "no browser" in str(s["reason"]))
    assert server.stop() == 0 and "Traceback" not in server.output()
    wait_until(lambda: not cluster.actors(), "the actors to end with the server")


def test_a_wrong_address_or_a_missing_ray_is_a_clear_error(monkeypatch):
    def refusal(address):
        with pytest.raises(UserError) as error:
            join(address, cpu_share=1, gpu_share=1)
        return str(error.value)

    assert "cannot reach Ray" in refusal(f"127.0.0.1:{free_port()}")
    with socket.create_server(("127.0.0.1", 0)) as mute, http_camera({}) as dashboard:
        for address in (f"127.0.0.1:{mute.getsockname()[1]}", dashboard.removeprefix("http://")):
            assert "is not Ray's head node" in refusal(address)
    assert "HOST:PORT" in refusal(f"ray://127.0.0.1:{free_port()}")
    monkeypatch.setitem(sys.modules, "ray", None)
    assert "'ray' extra" in refusal("auto")
