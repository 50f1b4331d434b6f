"""The way down from a faster way to the plain one, and from a GPU to the CPU."""

from ownflow.app.sources import parse_source
from ownflow.app.streams.recovery import Fallback
from ownflow.app.worker.link import WorkerLost
from ownflow.app.worker.messages import Cause, Plan

PLAN = Plan("a", parse_source("demo"))


def test_a_failed_capture_goes_plain_at_once_and_two_more_crashes_go_to_the_cpu():
    fallback = Fallback()
    plan = fallback.after(WorkerLost("the capture failed", Cause.FAST_PATH), 5, PLAN, "cuda:0")
    assert (plan.plain, plan.device) == (True, "auto") and "the capture failed" in fallback.notice
    for device in ("auto", "cpu"):
        plan = fallback.after(WorkerLost("a kernel failed"), 5, plan, "cuda:0")
        assert plan.device == device
    assert "on cuda:0 a kernel failed" in fallback.notice


def test_a_kill_a_divergence_or_a_rare_crash_slows_nothing():
    fallback = Fallback()
    for cause, lived in ((Cause.OUTSIDE, 5), (Cause.DIVERGED, 5), (Cause.CRASH, 3600)):
        assert [fallback.after(WorkerLost("gone", cause), lived, PLAN, "cpu") for _ in range(3)] == [PLAN] * 3
    assert fallback.notice is None
