"""Waiting for a condition rather than for a time, so that tests hold on a loaded machine."""

import socket
import time


def wait_until(condition, what, timeout=60):
    """The first true value of `condition()`."""
    began = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - began
        assert waited < timeout, f"waited {timeout} s for {what}"
        time.sleep(min(0.02 + waited / 20, 0.1))  # Asking costs time on the same cores.
    return value


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
