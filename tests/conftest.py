"""Rules for the whole suite: repeatable property tests, and no silent skips in CI."""

import os

import pytest
from hypothesis import HealthCheck, settings

os.environ["OMP_WAIT_POLICY"] = "PASSIVE"  # Tests run side by side, and a thread that spins would starve the others.

settings.register_profile(
    "ownflow", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("ownflow")

pytest.register_assert_rewrite("tests.rigs")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA device")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _forbid_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _forbid_skip((yield))


def _forbid_skip(report):
    if os.environ.get("CI") and report.skipped and "gpu" not in getattr(report, "keywords", ()):
        report.outcome = "failed"
        report.longrepr = f"In CI only tests marked `gpu` may skip, but this one did: {report.longrepr}"
        vars(report).pop("wasxfail", None)
    return report
