"""Clients that never read, a learner that is too slow, and one that hangs."""

import os
import signal
from contextlib import ExitStack

from ownflow.app.streams.status import advise
from ownflow.app.worker.messages import Report, State
from tests.rigs.server import deaf_client, receive, sabotage, serve


def test_twenty_clients_that_never_read_cost_no_memory_and_stop_nobody(tmp_path):
    with serve(tmp_path, "demo") as server, ExitStack() as stack:
        server.change("demo", learning=False)
        for _ in range(20):
            deaf = stack.enter_context(deaf_client(server, "demo/ws?fields=frame,flow,features,interaction"))
        assert b"deflate" not in deaf.recv(1000).partition(b"\r\n\r\n")[0]
        server.wait_for("demo", lambda s: s["clients"] == 20)
        server.wait_running("demo", frames=30)
        main = server.processes()[0]
        before = main.memory_info().rss
        with server.socket("demo/ws?fields=flow") as reader:
            for _ in range(60):
                receive(reader)
        assert main.memory_info().rss - before < 20e6  # Queues would have taken over 200 MB.
        assert server.stop() == 0 and "ERROR" not in server.output()


def test_a_slow_learner_drops_frames_and_says_what_would_help_and_a_hung_one_is_replaced(tmp_path):
    with serve(tmp_path, "demo", env=sabotage(tmp_path), patience=8) as server:
        server.wait_running("demo", frames=1)
        (tmp_path / "fault").write_text("slow")
        status = server.wait_for("demo", lambda s: s["advice"] and s["step_ms"] > 200 and s["dropped"] > 20)
        assert "freezing learning" in status["advice"] and "GPU" in status["advice"]
        status = server.wait_running("demo", frames=8)
        assert status["latency_ms"] < 4 * status["step_ms"]  # A backlog would be at least 7 steps long by now.
        (tmp_path / "fault").write_text("hang")
        assert "stuck" in server.wait_for("demo", lambda s: s["restarts"] > status["restarts"])["notice"]
        status = server.wait_running("demo")
        server.workers()[0].send_signal(signal.SIGSTOP)
        assert "stopped before it answered" in server.call("GET", "demo/fields/flow", 409).text
        assert "did not answer" in server.wait_for("demo", lambda s: s["restarts"] > status["restarts"])["notice"]


def test_streams_share_the_cores(tmp_path):
    env = {"OMP_NUM_THREADS": str(min(os.cpu_count(), 2))}
    with serve(tmp_path, "a=browser", threads=None, env=env) as server:
        cores = server.wait_for("a", lambda s: s["threads"])["threads"]
        server.add("b", "browser")
        for name in "ab":
            server.wait_for(name, lambda s: s["threads"] == 1, "half of two cores")
        server.call("DELETE", "b", 204)
        assert server.wait_for("a", lambda s: s["threads"] == cores)["restarts"] == 0


def test_advice_fits_the_stream():
    def advice(step_seconds):
        report = Report(State.RUNNING, device="cuda", size=(640, 480), source_rate=30,
                        learner_rate=1 / step_seconds, step_seconds=step_seconds)  # fmt: skip
        return advise(report, sharers=1, learning=False)

    assert advice(1 / 30) is None
    assert "--size 448x336" in advice(4 / 30) and "GPU" not in advice(4 / 30)
