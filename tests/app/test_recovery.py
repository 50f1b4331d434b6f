"""The way down from a faster way to the plain one, and from a GPU to the CPU."""

import pytest
import torch

from ownflow.agent import CaptureFailed
from ownflow.app.sources import parse_source
from ownflow.app.streams.recovery import Fallback
from ownflow.app.worker.link import WorkerLost
from ownflow.app.worker.messages import Cause, Plan
from ownflow.app.worker.worker import describe_crash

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


@pytest.mark.parametrize(
    ("error", "cause", "said"),
    [
        (torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB"), Cause.CRASH, "smaller --size"),
        (CaptureFailed("no capture"), Cause.FAST_PATH, "no capture"),
        (FloatingPointError(), Cause.DIVERGED, "not finite"),
    ],
)
def test_a_worker_s_last_error_decides_the_way_back(error, cause, said):
    crash = describe_crash(error)
    assert crash.cause is cause and said in crash.reason
