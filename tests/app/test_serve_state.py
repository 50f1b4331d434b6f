"""What was learned outlives signals, crashes, a full disk and damage."""

import resource
import signal
import stat
import time

import numpy as np
import psutil
import pytest

from ownflow.agent import Agent, Checkpoint
from tests.rigs import format1
from tests.rigs.server import receive, refused, sabotage, serve, without_click_model
from tests.rigs.waiting import free_port, wait_until

CUP = {"label": "cup", "x": 40, "y": 30}


def everything(server, name="demo"):
    return Checkpoint.from_bytes(server.call("GET", f"{name}/checkpoint?everything=true").content)


def weight_gap(server, agent, name="demo"):
    """How far the stream's weights are from the agent's, as a share of their size."""
    ours, theirs = (
        np.concatenate([w.ravel() for _, w in sorted(c.weights.items()) if w.ndim == 4])
        for c in (everything(server, name), agent.checkpoint())
    )
    return np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)


def assert_gone(processes):
    def ended(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(lambda: all(map(ended, processes)), "every process to end")


def loaded(server, name="demo"):
    return server.wait_for(name, lambda s: s["state"] in ("running", "paused"))


@pytest.mark.parametrize(("number", "group"), [(signal.SIGINT, True), (signal.SIGTERM, False)])
def test_a_signal_ends_all_with_a_checkpoint_despite_viewers_and_a_dead_camera(tmp_path, number, group):
    with serve(tmp_path, "demo", f"dead=rtsp://127.0.0.1:{free_port()}/cam") as server:
        server.wait_running("demo")
        with (
            server.socket("demo/ws?fields=frame,flow,interaction", max_queue=1),
            server.socket("dead/ws"),
            server.socket("demo/ws") as reader,
        ):
            receive(reader)
            steps = server.wait_running("demo", frames=5)["steps"]
            processes = server.processes()
            assert server.stop(number, group) == 0
        assert_gone(processes)
        assert "Traceback" not in server.output() and "ERROR" not in server.output()
    slots = [Checkpoint.read(path) for path in server.state.glob("streams/demo/learned/checkpoint-*")]
    assert max(slot.meta["agent"]["steps"] for slot in slots) >= steps


def test_a_restart_brings_back_everything_and_fresh_sets_it_aside(tmp_path):
    with serve(tmp_path, "demo", models=without_click_model(tmp_path)) as server:
        server.wait_running("demo", frames=8)
        server.call("POST", "demo/labels", json=CUP)
        server.add("Étage 2", "browser")
        server.add("gone", "browser")
        server.call("DELETE", "gone", 204)
        before = server.change("demo", paused=True, learning=False, lambda_r=2, ignore=[[0, 0, 0.2, 0.1]])
        learned = everything(server)
        assert "another ownflow server is using" in refused(tmp_path)
        assert server.stop() == 0
    for path in (server.state, *server.state.rglob("*")):
        assert not stat.S_IMODE(path.stat().st_mode) & 0o077, path

    with server:
        after, resumed = loaded(server), everything(server)
        assert [status["name"] for status in server.call("GET", "").json()] == ["demo", "Étage 2"]
        for key in ("state", "steps", "learning", "tuning", "ignore", "labels"):
            assert after[key] == before[key], key
        assert learned.optimiser and learned.records
        for part in ("weights", "optimiser", "given", "records"):
            np.testing.assert_equal(dict(getattr(resumed, part)), dict(getattr(learned, part)))
        for name in ("Étage 2", "demo"):
            server.call("DELETE", name, 204)
        server.stop()

    with serve(tmp_path, "demo", "--fresh") as server:
        status = loaded(server)
        assert status["ignore"] == before["ignore"] and weight_gap(server, Agent("cpu")) < 0.1
        assert status["steps"] <= status["seq"] + 1 and status["labels"] == ["background"]
        assert status["learning"] and not status["paused"]
        (old,) = server.state.glob("set-aside/demo-*/learned/checkpoint-a.safetensors")
        assert Checkpoint.read(old).given == learned.given


def test_a_state_folder_of_format_1_opens_whole_and_from_scratch_sets_it_aside(tmp_path):
    old = Checkpoint.read(format1.unpack(tmp_path) / "checkpoint.safetensors")
    (tmp_path / "none.toml").write_text("[streams]\n")
    with serve(tmp_path, "--config", "none.toml", size="160x120", models=without_click_model(tmp_path)) as server:
        status = loaded(server, "table")
        assert (status["state"], status["notice"], status["steps"]) == ("paused", None, old.steps)
        assert status["labels"] == format1.LABELS and status["ignore"] == [list(each) for each in format1.IGNORED]
        assert status["tuning"].items() >= format1.TUNING.items()
        clicks = server.call("GET", "table/labels").json()["clicks"]
        assert [(click["label"], click["by"]) for click in clicks] == format1.CLICKS
        assert server.stop() == 0 and not list(server.state.glob("set-aside/*"))

    with serve(tmp_path, "--config", "none.toml", "--from-scratch", "--plain") as server:
        after = loaded(server, "table")
        assert (after["labels"], after["ignore"], after["plain"]) == (["background"], status["ignore"], True)
        assert weight_gap(server, Agent("cpu", pretrained=False), "table") < 0.1
        assert list(server.state.glob("set-aside/table-*/learned/checkpoint-*"))


def test_kill_9_then_a_damaged_checkpoint_loses_no_label_and_little_learning(tmp_path):
    with serve(tmp_path, "demo", models=without_click_model(tmp_path)) as server:
        steps = server.wait_running("demo")["steps"]
        server.wait_for("demo", lambda s: s["saves"] > 0, "a save that nobody asked for")
        slot = next(server.state.glob("streams/demo/learned/checkpoint-*"))
        assert Checkpoint.read(slot).meta["agent"]["steps"] > steps
        steps, processes = server.status("demo")["steps"], server.processes()
        server.call("POST", "demo/labels", json=CUP)
        used = server.call("POST", "demo/labels", json=CUP | {"x": 70}).json()["id"]
        server.stop(signal.SIGKILL)
        assert_gone(processes)

    newest = max(slot.parent.glob("checkpoint-*"), key=lambda path: Checkpoint.read(path).meta["generation"])
    newest.write_bytes(damaged := newest.read_bytes()[:5000])
    with server:
        status = server.wait_for("demo", lambda s: s["notice"] and s["state"] == "running")
        assert status["labels"] == ["background", "cup"] and status["steps"] >= steps
        assert f"{newest.name} is damaged" in status["notice"]
        assert [path.read_bytes() for path in server.state.glob(f"set-aside/*/*/{newest.name}")] == [damaged]
        for _ in range(2):  # Neither the kill nor a reset brings an id back.
            new = server.call("POST", "demo/labels", json={"label": "pen", "x": 5, "y": 60}).json()["id"]
            assert new > used
            used = new
            server.call("POST", "demo/reset")
            server.wait_running("demo")


@pytest.fixture(scope="module")
def victim(tmp_path_factory):
    """A taught stream whose worker can be made to fail."""
    folder = tmp_path_factory.mktemp("victim")
    with serve(folder, "demo", env=sabotage(folder), models=without_click_model(folder), log_level="debug") as server:
        server.wait_running("demo")
        server.call("POST", "demo/labels", json=CUP)
        yield server


def test_a_new_ignored_region_leaves_no_stored_picture_as_it_was(victim):
    def pictures():
        return {path.read_bytes() for path in victim.state.rglob("records/*")}

    victim.call("POST", "demo/reset")
    victim.call("POST", "demo/revert")
    victim.wait_running("demo")
    victim.call("POST", "demo/labels", json=CUP)
    victim.change("demo", paused=True)
    before = pictures()
    victim.change("demo", ignore=[[0, 0, 1, 0.3], [0, 0.55, 1, 1], [0, 0, 0.3, 1]])
    assert before and not before & pictures()
    victim.change("demo", ignore=[], paused=False)


def test_a_full_disk_refuses_changes_spares_the_checkpoint_and_heals(victim):
    main, slots = victim.processes()[0], victim.state / "streams/demo/learned"
    limits = main.rlimit(resource.RLIMIT_FSIZE)
    main.rlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        detail = victim.call("POST", "demo/labels", 507, json=CUP | {"label": "pen"}).json()["detail"]
        for path in ("reset", "labels/undo"):
            victim.call("POST", f"demo/{path}", 507)
        victim.call("DELETE", "demo/labels?label=cup", 507)
        victim.call("PATCH", "demo", 507, json={"paused": True, "lambda_r": 3, "ignore": [[0, 0, 0.1, 0.1]]})
        main.rlimit(resource.RLIMIT_FSIZE, (50, limits[1]))
        victim.call("PATCH", "demo", 507, json={"paused": True, "lambda_r": 3})
        status = victim.wait_running("demo")
    finally:
        main.rlimit(resource.RLIMIT_FSIZE, limits)
    assert "cannot be written" in detail and "not being saved" in status["notice"]
    assert "cup" in status["labels"] and "pen" not in status["labels"]
    assert (status["paused"], status["ignore"]) == (False, []) and status["tuning"]["lambda_r"] != 3
    assert all("cup" in str(Checkpoint.read(path).given) for path in slots.glob("checkpoint-*"))
    victim.call("POST", "demo/labels", json=CUP)
    assert victim.status("demo")["notice"] is None
    assert not list(slots.rglob(".draft-*"))


@pytest.mark.parametrize(
    ("fault", "cause", "plain"),
    [("nan", "not finite", False), ("oom", "out of memory", False), ("error", "RuntimeError", True),
     ("segfault", "signal 11", True)],
)  # fmt: skip
def test_a_failed_worker_restarts_from_the_last_good_state_and_says_so(victim, fault, cause, plain):
    """The second crash in a row also makes the stream go on by the plain way."""
    before = victim.status("demo")
    saved = max(Checkpoint.read(path).meta["agent"]["steps"] for path in victim.state.glob("streams/*/*/checkpoint-*"))
    with victim.socket("demo/ws?fields=flow", ping_interval=None) as client:
        receive(client)
        if fault == "segfault":
            victim.workers()[0].rlimit(resource.RLIMIT_CORE, (0, 0))
            victim.workers()[0].send_signal(signal.SIGSEGV)
        else:
            (victim.folder / "fault").write_text(fault)
        victim.wait_for("demo", lambda s: s["restarts"] > before["restarts"])
        restarted = time.time()
        while (message := receive(client))["captured_at"] < restarted:
            pass
    after = victim.wait_running("demo")
    assert cause in after["notice"] and cause in victim.output()
    assert after["steps"] > saved > 0 and "cup" in after["labels"]
    assert after["plain"] == plain == any("plain way" in notice for notice in after["notices"])
    assert message["seq"] > before["seq"] and np.isfinite(message["flow"]).all()
    assert "hunter2" not in victim.output() + str(after)
