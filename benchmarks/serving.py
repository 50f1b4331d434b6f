"""What the service's benchmarks share: a filmed scene, clients, and readings of the server's processes."""

import subprocess
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from statistics import median

import numpy as np
import psutil
from websockets.sync.client import ClientConnection

from ownflow.agent.scenes import Tabletop
from tests.rigs.rtsp import FFMPEG
from tests.rigs.server import Server, receive
from tests.rigs.waiting import wait_until

LIVE_FIELDS = "frame.jpeg,flow,affordance,prediction"


def encode(path: Path, frames: Iterable[np.ndarray], size: tuple[int, int], rate: int) -> Path:
    """As an H.264 camera would send them, with a keyframe each second."""
    source = f"-f rawvideo -pix_fmt rgb24 -s {size[0]}x{size[1]} -r {rate} -i -"
    encoding = f"-c:v libx264 -preset veryfast -tune zerolatency -g {rate} -pix_fmt yuv420p"
    with subprocess.Popen([*FFMPEG, *source.split(), *encoding.split(), path], stdin=subprocess.PIPE) as ffmpeg:
        assert ffmpeg.stdin
        for frame in frames:
            ffmpeg.stdin.write(frame.tobytes())
    return path


def film(path: Path, size: tuple[int, int], rate: int, seconds: int = 6) -> Path:
    """The demo scene."""
    return encode(path, (shot.frame for shot in islice(Tabletop(size), rate * seconds)), size, rate)


def draw_line(server: Server, name: str) -> None:
    server.call("PUT", f"{name}/zones", json=[{"name": "middle", "points": [[0.5, 0], [0.5, 1]]}])


def teach(server: Server, name: str, label: str, turn: int = 0) -> None:
    """Names one of the things in view, or else a point of the picture, and waits for its final outline."""
    tracks, (width, height) = server.call("GET", f"{name}/tracks").json(), server.status(name)["size"]
    x, y = tracks[turn % len(tracks)]["centre"] if tracks else (width * (1 + turn % 3) / 4, height / 2)
    server.call("POST", f"{name}/labels", json={"label": label, "x": x, "y": y})
    wait_until(lambda: not server.call("GET", f"{name}/labels").json()["pending"], "the final outline")


def step_rate(server: Server, name: str, wait: Callable[[], object]) -> float:
    """Learning steps a second during `wait`. An empty change of controls makes the count exact."""
    first, began = server.change(name, paused=False)["steps"], time.monotonic()
    wait()
    return (server.change(name, paused=False)["steps"] - first) / (time.monotonic() - began)


def watch(client: ClientConnection, seconds: float) -> np.ndarray:
    """For each message, the milliseconds since its frame reached the server."""
    ages, end = [], time.monotonic() + seconds
    while time.monotonic() < end:
        captured_at = receive(client)["captured_at"]
        ages.append(1000 * (time.time() - captured_at))
    return np.array(ages)


def median_ms(action: Callable[[], object], times: int, pause: float = 0.0) -> float:
    spans = []
    for _ in range(times):
        time.sleep(pause)
        began = time.perf_counter()
        action()
        spans.append(1000 * (time.perf_counter() - began))
    return median(spans)


def usage(processes: list[psutil.Process]) -> dict[str, float]:
    totals = {"MB": 0.0, "threads": 0.0, "handles": 0.0}
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            totals["MB"] += process.memory_info().rss / 1e6
            totals["threads"] += process.num_threads()
            totals["handles"] += process.num_fds()
    return totals


def cores_used(server: Server, seconds: float) -> float:
    """By the server and all its processes, over the next `seconds`."""

    def spent() -> float:
        return sum(sum(process.cpu_times()[:2]) for process in processes)

    processes = server.processes()
    before = spent()
    time.sleep(seconds)
    return (spent() - before) / seconds
