"""What was learned outlives signals, kills, damage and upgrades."""

import os
import shutil
import signal
import stat
from contextlib import ExitStack

import numpy as np
import psutil
import pytest

from ownflow.agent import Agent, Checkpoint
from tests.rigs import format1
from tests.rigs.server import deaf_client, receive, refused, serve, streamless, without_click_model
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


def demo(folder, *arguments, **settings):
    return serve(folder, "demo", *arguments, **{"models": without_click_model(folder), "plain": True} | settings)


def stop_despite_viewers(server, number, group):
    """Returns the steps that had been learned by then."""
    with ExitStack() as stack:
        stack.enter_context(deaf_client(server, "demo/ws?fields=frame,flow,interaction"))
        receive(stack.enter_context(server.socket("demo/ws")))
        server.add("dead", f"rtsp://127.0.0.1:{free_port()}/cam")
        stack.enter_context(server.socket("dead/ws"))
        server.wait_for("dead", lambda s: s["reason"])
        server.change("demo", paused=False, learning=True)
        steps, processes = server.wait_running("demo")["steps"], server.processes()
        assert server.stop(number, group) == 0
    assert_gone(processes)
    assert "Traceback" not in server.output() and "ERROR" not in server.output()
    return steps


@pytest.fixture(scope="module")
def first_life(tmp_path_factory):
    """A server that was taught and tuned, and stopped with Ctrl-C; its last status; and all that it had learned."""
    folder = tmp_path_factory.mktemp("first")
    with demo(folder) as server:
        server.wait_running("demo", frames=8)
        server.call("POST", "demo/labels", json=CUP)
        wait_until(lambda: not server.call("GET", "demo/labels").json()["pending"], "the outline")
        status = server.change("demo", paused=True, learning=False, lambda_r=2, ignore=[[0, 0, 0.2, 0.1]])
        learned = everything(server)
        assert "another ownflow server is using" in refused(folder)
        server.add("gone", "browser")
        for name in ("gone", "demo"):  # The command line names `demo` again, so that one must keep its state.
            server.call("DELETE", name, 204)
        server.add("Étage 2", "browser")
        assert server.stop(signal.SIGINT, group=True) == 0
    return server, status, learned


@pytest.fixture
def inherited(first_life, tmp_path):
    """A folder with a copy of the first life's state, less its second stream."""
    shutil.copytree(first_life[0].state, tmp_path / "state", ignore=shutil.ignore_patterns("*tage*"))
    return tmp_path


def test_the_state_folder_is_private(first_life):
    state = first_life[0].state
    assert not [path for path in (state, *state.rglob("*")) if stat.S_IMODE(path.stat().st_mode) & 0o077]


def test_a_restart_brings_back_everything_and_a_kill_with_damage_loses_no_label_and_reuses_no_id(first_life, tmp_path):
    first, before, learned = first_life
    shutil.copytree(first.state, tmp_path / "state")
    with demo(tmp_path) as server:
        assert [status["name"] for status in server.call("GET", "").json()] == ["demo", "Étage 2"]
        server.call("DELETE", "Étage 2", 204)
        after, resumed = loaded(server), everything(server)
        for key in ("state", "steps", "learning", "tuning", "ignore", "labels"):
            assert after[key] == before[key], key
        assert learned.optimiser and learned.records
        for part in ("weights", "optimiser", "given", "records"):
            np.testing.assert_equal(dict(getattr(resumed, part)), dict(getattr(learned, part)))
        used = server.call("POST", "demo/labels", json={"label": "mug", "x": 70, "y": 30}).json()["id"]
        processes = server.processes()
        server.stop(signal.SIGKILL)
        assert_gone(processes)

    slots = list(server.state.glob("streams/demo/learned/checkpoint-*"))
    newest = max(slots, key=lambda path: Checkpoint.read(path).meta["generation"])
    newest.write_bytes(damaged := newest.read_bytes()[:5000])
    with server:
        status = loaded(server)
        assert (status["labels"], status["steps"]) == (["background", "cup", "mug"], before["steps"])
        assert f"{newest.name} is damaged" in status["notice"]
        assert [path.read_bytes() for path in server.state.glob(f"set-aside/*/*/{newest.name}")] == [damaged]
        for path in ("reset", "labels/undo"):  # Neither the kill nor a reset brings an id back.
            server.call("POST", "demo/step")
            new = server.call("POST", "demo/labels", json={"label": "pen", "x": 5, "y": 60}).json()["id"]
            assert new > used
            used = new
            server.call("POST", f"demo/{path}")
        steps = stop_despite_viewers(server, signal.SIGTERM, group=False)
    assert max(Checkpoint.read(path).meta["agent"]["steps"] for path in slots) >= steps > 0


def test_fresh_starts_from_the_shipped_weights_even_with_no_network_and_no_models(first_life, inherited):
    _, before, learned = first_life
    hub = {"HF_HUB_CACHE": str(inherited / "empty"), "HF_ENDPOINT": f"http://127.0.0.1:{free_port()}"}
    with demo(inherited, "--fresh", models=None, env=hub, fps=5) as server:
        status = server.wait_running("demo", frames=1)
        assert status["ignore"] == before["ignore"] and weight_gap(server, Agent("cpu")) < 0.1
        assert status["steps"] <= status["seq"] + 1 and status["labels"] == ["background"]
        assert status["learning"] and not status["paused"]
        (old,) = server.state.glob("set-aside/demo-*/learned/checkpoint-a.safetensors")
        assert Checkpoint.read(old).given == learned.given

        server.change("demo", paused=True)
        assert server.call("POST", "demo/labels", json=CUP).json()["labels"] == ["background", "cup"]
        status = server.wait_for("demo", lambda s: sum("ownflow models" in notice for notice in s["notices"]) == 2)
        assert status["restarts"] == 0 and stop_despite_viewers(server, signal.SIGINT, group=True)


def test_a_state_folder_of_format_1_opens_whole_and_from_scratch_sets_it_aside(tmp_path):
    old = Checkpoint.read(format1.unpack(tmp_path) / "checkpoint.safetensors")
    with streamless(tmp_path, size="160x120", models=without_click_model(tmp_path)) as server:
        status = loaded(server, "table")
        assert (status["state"], status["notice"], status["steps"]) == ("paused", None, old.steps)
        assert status["labels"] == format1.LABELS and status["ignore"] == [list(each) for each in format1.IGNORED]
        assert status["tuning"].items() >= format1.TUNING.items()
        clicks = server.call("GET", "table/labels").json()["clicks"]
        assert [(click["label"], click["by"]) for click in clicks] == format1.CLICKS
        assert server.stop() == 0 and not list(server.state.glob("set-aside/*"))

    cores = min(os.process_cpu_count(), 2)
    with streamless(tmp_path, "--from-scratch", "--plain", threads=None, env={"OMP_NUM_THREADS": str(cores)}) as server:
        server.change("table", paused=True)
        after = loaded(server, "table")
        assert (after["labels"], after["ignore"], after["plain"]) == (["background"], status["ignore"], True)
        assert weight_gap(server, Agent("cpu", pretrained=False), "table") < 0.1
        assert list(server.state.glob("set-aside/table-*/learned/checkpoint-*"))

        server.add("second", "browser")  # Streams share the cores.
        server.wait_for("table", lambda s: s["threads"] == 1)
        server.call("DELETE", "second", 204)
        server.wait_for("table", lambda s: s["threads"] == after["threads"])
