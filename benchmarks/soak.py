"""Two RTSP cameras with changing footage, clicks, events, viewers and faults: memory, threads and handles over time.

The worker of `steady` is never killed, so a leak in it would show. Needs mediamtx and ffmpeg.
"""

import itertools
import signal
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from benchmarks.harness import Options, Table, read_video
from benchmarks.serving import LIVE_FIELDS, draw_line, encode, teach, usage
from ownflow.agent.scenes import Tabletop
from ownflow.app.config import parse_size
from tests.rigs.rtsp import RtspServer
from tests.rigs.server import Server, deaf_client, receive

NAMES = ("steady", "shaky")

_SCENE_FRAMES = 600
_LABELS = 3  # Each new one takes the place of the oldest.


def footage(clips: list[Path], size: tuple[int, int]) -> Iterator[np.ndarray]:
    for clip in clips:
        yield from read_video(clip, size, _SCENE_FRAMES)
    for seed in range(0 if clips else 4):
        yield from (shot.frame for shot in itertools.islice(Tabletop(size, seed=seed), _SCENE_FRAMES))


class Site:
    def __init__(self, cameras: RtspServer, clip: Path, server: Server) -> None:
        self._cameras, self._clip, self._server = cameras, clip, server
        self._publishers = {name: cameras.publish(clip, name) for name in NAMES}
        self._clicks = itertools.count()

    def faults(self) -> dict[str, Callable[[], None]]:
        return {
            "camera frozen": self._freeze_camera,
            "worker killed": self._kill_worker,
            "camera killed": self._kill_camera,
            "stream added, removed": self._add_and_remove,
            "RTSP server killed": self._kill_rtsp_server,
            "taught": self._teach,
        }

    def visit(self) -> None:
        """Viewers that read, one that never does, and a few requests."""
        with ExitStack() as stack:
            for name in NAMES:
                stack.enter_context(deaf_client(self._server, f"{name}/ws?fields={LIVE_FIELDS}"))
                client = stack.enter_context(self._server.socket(f"{name}/ws?fields=frame.packed,flow.packed"))
                for _ in range(3):
                    receive(client)
                self._server.call("GET", f"{name}/fields/surprise?format=png")
        self._server.http.get("/metrics").raise_for_status()

    def recover(self) -> None:
        for name in NAMES:
            self._server.wait_running(name)

    def _lost(self, name: str) -> None:
        self._server.wait_for(name, lambda status: status["state"] == "reconnecting")

    def _freeze_camera(self) -> None:
        self._publishers["steady"].send_signal(signal.SIGSTOP)
        self._lost("steady")
        self._kill_camera()

    def _kill_camera(self) -> None:
        self._publishers["steady"].kill()
        self._publishers["steady"].wait()
        self._lost("steady")
        self._publishers["steady"] = self._cameras.publish(self._clip, "steady")

    def _kill_rtsp_server(self) -> None:
        self._cameras.stop()
        self._lost("steady")
        self._cameras.start()
        self._publishers = {name: self._cameras.publish(self._clip, name) for name in NAMES}

    def _kill_worker(self) -> None:
        restarts = self._server.status("shaky")["restarts"]
        self._server.workers()[-1].kill()
        self._server.wait_for("shaky", lambda status: status["restarts"] > restarts)

    def _add_and_remove(self) -> None:
        self._server.add("passing", self._cameras.url("nowhere"))
        self._lost("passing")
        self._server.call("DELETE", "passing", 204)

    def _teach(self) -> None:
        turn = next(self._clicks)
        teach(self._server, "steady", f"thing {turn}", turn)
        for path in ("undo", "redo"):
            self._server.call("POST", f"steady/labels/{path}")
        if turn >= _LABELS:
            self._server.call("DELETE", "steady/labels", params={"label": f"thing {turn - _LABELS}"})


def reading(server: Server) -> dict[str, float]:
    for name in NAMES:
        server.wait_for(name, lambda status: status["clients"] == 0)
    steady, shaky = server.workers()
    parts = {"server": server.processes()[0], "steady": steady, "shaky": shaky}
    figures = {f"{part} {key}": value for part, process in parts.items() for key, value in usage([process]).items()}
    return figures | {"click model MB": usage(server.click_models())["MB"]}


def main() -> None:
    options = Options(__doc__)
    options.add_argument("--minutes", type=float, default=60, help="how long to run")
    options.add_argument(
        "--clips", type=Path, nargs="+", default=[], help="videos to play, instead of generated scenes"
    )
    options.add_argument("--size", type=parse_size, default="320x240", help="of the cameras")
    options.count("--rate", 15, "frames a second from each camera", least=2)
    options.count("--every", 60, "seconds between faults", least=1)
    given = options.parse_args()

    with tempfile.TemporaryDirectory() as temporary, RtspServer(folder := Path(temporary)) as cameras:
        clip = encode(folder / "clip.mp4", footage(given.clips, given.size), given.size, given.rate)
        sources = [f"{name}={cameras.url(name)}" for name in NAMES]
        with Server(folder, *sources, size=None, device=given.device) as server:
            site = Site(cameras, clip, server)
            site.recover()
            for name in NAMES:
                draw_line(server, name)
            table, rows, began = Table("After each fault", 0), [], time.monotonic()
            for turn, (name, fault) in enumerate(itertools.cycle(site.faults().items()), 1):
                fault()
                site.recover()
                site.visit()
                while (left := began + turn * given.every - time.monotonic()) > 5:
                    time.sleep(min(left, 5))
                    site.visit()
                rows.append(reading(server))
                table.add(name, {"seconds": time.monotonic() - began} | rows[-1])
                if turn >= 3 and time.monotonic() - began > 60 * given.minutes - 5:
                    break
            table = Table("Median of each third of the run", 0)
            for name, third in zip(("first", "second", "last"), np.array_split(np.array(rows), 3), strict=True):
                table.add(name, {key: float(np.median([row[key] for row in third])) for key in rows[0]})
            for status in server.call("GET", "").json():
                print(f"{status['name']}: {status['steps']} steps, {status['restarts']} restarts")
            newest = server.http.get("/api/v1/events?order=newest&limit=1").json()
            print(f"Events: {newest[0]['id'] if newest else 0}")
            print(f"Tracebacks in the log: {server.output().count('Traceback')}; exit status: {server.stop()}")


if __name__ == "__main__":
    main()
