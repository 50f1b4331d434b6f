"""A full disk, and a learner that is slow, crashes or hangs."""

import resource
import signal
import time

import numpy as np
import pytest

from ownflow.agent import Checkpoint
from ownflow.app.streams.status import advise
from ownflow.app.worker.messages import Report, State
from tests.rigs.server import receive, sabotage, serve, without_click_model
from tests.rigs.waiting import wait_until

CUP = {"label": "cup", "x": 40, "y": 30}


@pytest.fixture(scope="module")
def victim(tmp_path_factory):
    """A taught stream whose worker can be made to fail."""
    folder = tmp_path_factory.mktemp("victim")
    settings = {"models": without_click_model(folder), "log_level": "debug", "patience": 10}
    with serve(folder, "demo", "--fps", 10, "--no-rest", env=sabotage(folder), **settings) as server:
        server.wait_running("demo")
        server.change("demo", paused=True)
        server.call("POST", "demo/labels", json=CUP)
        yield server


def test_a_new_ignored_region_leaves_no_stored_picture_as_it_was(victim):
    def pictures():
        return {path.read_bytes() for path in victim.state.rglob("records/*")}

    for path in ("reset", "revert", "step"):
        victim.call("POST", f"demo/{path}")
    victim.call("POST", "demo/labels", json=CUP)
    wait_until(lambda: not victim.call("GET", "demo/labels").json()["pending"], "the outline")
    before = pictures()
    victim.change("demo", ignore=[[0, 0, 1, 0.3], [0, 0.55, 1, 1], [0, 0, 0.3, 1]])
    assert before and not before & pictures()
    victim.change("demo", ignore=[])


def test_a_full_disk_refuses_changes_spares_the_checkpoint_and_heals(victim):
    victim.change("demo", paused=False)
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


def test_a_slow_learner_drops_frames_and_says_what_would_help(victim):
    dropped = victim.change("demo", paused=False)["dropped"]
    (victim.folder / "fault").write_text("slow")
    status = victim.wait_for("demo", lambda s: s["advice"] and s["step_ms"] > 200 and s["dropped"] > dropped + 10)
    assert "freezing learning" in status["advice"] and "GPU" in status["advice"]
    status = victim.wait_running("demo", frames=8)
    assert status["latency_ms"] < 4 * status["step_ms"]  # A backlog would be longer by now.


@pytest.mark.parametrize(
    ("fault", "cause", "plain"),
    [("nan", "not finite", False), ("segfault", "signal 11", False), ("error", "RuntimeError", True),
     ("hang", "stuck", True)],
)  # fmt: skip
def test_a_failed_worker_restarts_from_the_last_good_state_and_says_so(victim, fault, cause, plain):
    """The second crash in a row also makes the stream go on by the plain way."""
    before = victim.change("demo", paused=False)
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
    after = victim.wait_running("demo", frames=1)
    assert cause in after["notice"] and cause in victim.output()
    assert after["steps"] > saved > 0 and "cup" in after["labels"]
    assert after["plain"] == plain == any("plain way" in notice for notice in after["notices"])
    assert message["seq"] > before["seq"] and np.isfinite(message["flow"]).all()
    assert "hunter2" not in victim.output() + str(after)


def test_a_worker_that_no_longer_answers_is_given_up(victim):
    victim.workers()[0].send_signal(signal.SIGSTOP)
    assert "stopped before it answered" in victim.call("GET", "demo/fields/flow", 409).text
    assert "did not answer" in victim.wait_for("demo", lambda s: s["state"] == "failed")["notice"]


def test_advice_fits_the_stream():
    def advice(step_seconds):
        report = Report(State.RUNNING, device="cuda", size=(640, 480), source_rate=30,
                        learner_rate=1 / step_seconds, step_seconds=step_seconds)  # fmt: skip
        return advise(report, sharers=1, learning=False)

    assert advice(1 / 30) is None
    assert "--size 448x336" in advice(4 / 30) and "GPU" not in advice(4 / 30)
