"""The service from outside, with default settings, on a 640×480 RTSP camera at 30 frames a second.

Three things are taught and a line is drawn. The camera (which copies, and does not encode) and the clients run
on this machine too. Needs mediamtx and ffmpeg.
"""

import multiprocessing
import signal
import subprocess
import tempfile
import time
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from selectors import EVENT_READ, DefaultSelector

import numpy as np

from benchmarks.harness import Options, Table
from benchmarks.serving import LIVE_FIELDS, draw_line, film, median_ms, step_rate, teach, usage, watch
from ownflow.agent import CATALOGUE
from ownflow.agent.scenes import Tabletop
from ownflow.app.baselines import grey, yardstick
from tests.rigs.rtsp import RtspServer
from tests.rigs.server import OWNFLOW, Server, deaf_client, receive

PARTS = ("start", "live", "rest", "clients", "changes")

_VIEW = "frame.packed,flow.packed"


def start_up(folder: Path, source: str, settings: dict[str, object]) -> None:
    table = Table("Start-up, in seconds", 2)
    asking = partial(subprocess.run, [*OWNFLOW, "--help"], check=True, capture_output=True)
    table.add("ownflow --help", {"seconds": median_ms(asking, 3) / 1000})
    for name, argument in (("demo", "demo"), ("demo, resumed", "demo"), ("RTSP camera", source)):
        began = time.monotonic()
        with Server(folder, f"{name.split()[0].strip(',')}={argument}", **settings) as server:
            (stream,) = server.call("GET", "").json()
            with server.socket(f"{stream['name']}/ws?fields={_VIEW}") as client:
                while receive(client)["dt"] == 0:  # The first frame has no flow to show.
                    pass
                table.add(f"first overlay, {name}", {"seconds": time.monotonic() - began})
                began = time.monotonic()
                server.stop()
                table.add(f"exit, {name}", {"seconds": time.monotonic() - began})


def live(server: Server, camera: subprocess.Popen[bytes], seconds: float) -> None:
    ages: list[np.ndarray] = []
    with server.socket(f"cam/ws?fields={LIVE_FIELDS}") as client:
        watch(client, 2)
        rate = step_rate(server, "cam", lambda: ages.append(watch(client, seconds)))
        in_worker = server.status("cam")["latency_ms"]
        megabytes = usage(server.processes())["MB"]
        click_model = usage(server.click_models())["MB"]
        camera.send_signal(signal.SIGSTOP)
        frozen = last = time.monotonic()
        with suppress(TimeoutError):
            while True:
                receive(client, 1.5)
                last = time.monotonic()
        camera.send_signal(signal.SIGCONT)
    figures = {
        "steps/s": rate,
        "messages/s": len(ages[0]) / seconds,
        "median ms": float(np.median(ages[0])),
        "p95 ms": float(np.percentile(ages[0], 95)),
        "ms from worker to client": float(ages[0][-round(3 * rate) :].mean()) - in_worker,  # The status covers 3 s.
        "ms to stop after a freeze": 1000 * (last - frozen),
        "MB without the click model": megabytes - click_model,
        "MB of the click model": click_model,
    }
    Table(f"Live, one client taking {LIVE_FIELDS}", 1).add("arrival to client", figures)
    server.wait_running("cam", frames=60)


def rest(server: Server, times: int) -> None:
    """Requests come a little over a frame apart, so that each finds a new frame and none a cached answer."""

    def cost(path: str, times: int = times) -> float:
        return median_ms(partial(server.call, "GET", f"cam/{path}".rstrip("/")), times, pause=0.04)

    table = Table("A current field over REST while learning: median ms", 1)
    for name in CATALOGUE:
        table.add(name, {form: cost(f"fields/{name}?format={form}") for form in ("npy", "png", "json")})
    table = Table("Other requests while learning: median ms", 1)
    paths = (
        "",
        "fields/flow",
        "fields/flow?format=flo",
        f"snapshot?fields={LIVE_FIELDS}",
        "probe?x=9&y=9",
        "tracks",
        "labels",
    )
    for path in paths:
        table.add(path.partition("=frame")[0] or "status", {"ms": cost(path, 5 * times)})


def clients(server: Server, seconds: float) -> None:
    """All but one of the readers throw the bytes away unparsed, so that they take little of the cores."""
    table = Table(f"WebSocket clients taking {_VIEW}; those that never read ask for {LIVE_FIELDS}", 1)
    for name, readers, deaf in (
        ("1", 1, 0),
        ("10", 10, 0),
        ("50", 50, 0),
        ("1, and 20 that never read", 1, 20),
    ):
        with ExitStack() as stack:
            for _ in range(deaf):
                stack.enter_context(deaf_client(server, f"cam/ws?fields={LIVE_FIELDS}"))
            sinks = [stack.enter_context(deaf_client(server, f"cam/ws?fields={_VIEW}")) for _ in range(readers - 1)]
            drain = multiprocessing.get_context("fork").Process(target=_drain, args=(sinks,))
            drain.start()
            stack.callback(drain.kill)
            client = stack.enter_context(server.socket(f"cam/ws?fields={_VIEW}"))
            watch(client, 2)
            before = usage(server.processes()[:1])["MB"]
            ages: list[float] = []
            rate = step_rate(server, "cam", lambda: ages.extend(watch(client, seconds)))  # noqa: B023
            figures = {
                "steps/s": rate,
                "messages/s each": len(ages) / seconds,
                "p95 ms": np.percentile(ages, 95),
            }
            table.add(name, figures | {"server's growth MB": usage(server.processes()[:1])["MB"] - before})


def _drain(sinks: list) -> None:
    selector, room = DefaultSelector(), bytearray(1 << 20)
    for sink in sinks:
        selector.register(sink, EVENT_READ, sink)
    while True:
        for key, _ in selector.select():
            key.data.recv_into(room)


def changes(server: Server) -> None:
    table = Table("Teaching and checkpoints, until acknowledged: median ms", 0)
    server.call("GET", "cam/timeline")  # From now on it is kept.
    weights, everything = (server.call("GET", f"cam/checkpoint?everything={on}").content for on in (0, 1))
    requests: dict[str, tuple[str, str, dict]] = {
        "first outline": ("POST", "outline", {"json": {"x": 40, "y": 30, "quick": True}}),
        "final outline": ("POST", "outline", {"json": {"x": 40, "y": 30}}),
        "teach": ("POST", "labels", {"json": {"label": "cup", "x": 40, "y": 30}}),
        "undo": ("POST", "labels/undo", {}),
        "retune": ("PATCH", "", {"json": {"lambda_r": 1}}),
        f"download weights, {len(weights) / 1e6:.1f} MB": ("GET", "checkpoint", {}),
        f"download all, {len(everything) / 1e6:.1f} MB": ("GET", "checkpoint?everything=true", {}),
        "upload all": ("PUT", "checkpoint", {"content": everything}),
    }
    for name, (method, path, options) in requests.items():
        first = server.status("cam")["seq"]
        cost = median_ms(partial(server.call, method, f"cam/{path}", **options), 3, pause=0.2)
        times = [tick["captured_at"] for tick in server.call("GET", f"cam/timeline?first={first}").json()]
        table.add(name, {"ms": cost, "longest ms between frames": 1000 * np.diff(times).max(initial=0)})


def main() -> None:
    options = Options(__doc__)
    options.subset("--parts", PARTS)
    options.count("--seconds", 15, "of the live measurement; each number of clients gets a third", least=1)
    options.count("--requests", 7, "for each field in each format", least=1)
    options.add_argument("--clip", type=Path, help="an H.264 video for the camera to play, instead of the demo scene")
    options.add_argument("--size", help="a working size other than the default")
    options.add_argument("--threads", type=int, help="a number of threads other than the default")
    given = options.parse_args()
    settings = {"size": given.size, "threads": given.threads, "device": given.device}
    scene = Tabletop((320, 240))
    pair = [grey(next(scene).frame) for _ in range(2)]
    print(f"Farnebäck at 320×240 on this machine: {median_ms(partial(yardstick, *pair), 15):.1f} ms")

    with tempfile.TemporaryDirectory() as temporary, RtspServer(folder := Path(temporary)) as cameras:
        camera = cameras.publish(given.clip or film(folder / "clip.mp4", (640, 480), 30))
        if "start" in given.parts:
            start_up(folder / "start", cameras.url(), settings)
        with Server(folder, f"cam={cameras.url()}", **settings) as server:
            server.wait_running("cam", frames=60)
            draw_line(server, "cam")
            for turn, label in enumerate(("one", "two", "three")):
                teach(server, "cam", label, turn)
            server.wait_running("cam", frames=60)
            if "live" in given.parts:
                live(server, camera, given.seconds)
            if "rest" in given.parts:
                rest(server, given.requests)
            if "clients" in given.parts:
                clients(server, given.seconds / 3)
            if "changes" in given.parts:
                changes(server)


if __name__ == "__main__":
    main()
