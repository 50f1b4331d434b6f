"""Two RTSP cameras, viewers that come and go, and faults: memory, threads and file handles over time.

The worker of `steady` is never killed, so a leak in it would show. Needs mediamtx and ffmpeg.
"""

import itertools
import signal
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from benchmarks.harness import Options, Table
from benchmarks.serving import LIVE_FIELDS, film, usage
from ownflow.app.config import parse_size
from tests.rigs.rtsp import RtspServer
from tests.rigs.server import Server, deaf_client, receive

NAMES = ("steady", "shaky")


class Site:
    def __init__(self, cameras: RtspServer, clip: Path, server: Server) -> None:
        self._cameras, self._clip, self._server = cameras, clip, server
        self._publishers = {name: cameras.publish(clip, name) for name in NAMES}

    def faults(self) -> dict[str, Callable[[], None]]:
        return {
            "camera frozen": self._freeze_camera,
            "worker killed": self._kill_worker,
            "camera killed": self._kill_camera,
            "stream added, removed": self._add_and_remove,
            "RTSP server killed": self._kill_rtsp_server,
            "taught, undone": self._teach_and_undo,
        }

    def visit(self) -> None:
        """Viewers that read, one that never does, and a few requests."""
        with ExitStack() as stack:
            for name in NAMES:
                stack.enter_context(deaf_client(self._server, f"{name}/ws?fields={LIVE_FIELDS}"))
                client = stack.enter_context(self._server.socket(f"{name}/ws?fields=frame.packed,flow.packed"))
                for _ in range(5):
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

    def _teach_and_undo(self) -> None:
        self._server.call("POST", "steady/labels", json={"label": "cup", "x": 30, "y": 30})
        self._server.call("POST", "steady/labels/undo")


def reading(server: Server) -> dict[str, float]:
    for name in NAMES:
        server.wait_for(name, lambda status: status["clients"] == 0)
    steady, shaky = server.workers()
    parts = {"server": server.processes()[0], "steady": steady, "shaky": shaky}
    return {f"{part} {key}": value for part, process in parts.items() for key, value in usage([process]).items()}


def main() -> None:
    options = Options(__doc__)
    options.add_argument("--minutes", type=float, default=30, help="how long to run")
    options.add_argument("--size", default="96x72", help="of the cameras, and the working size")
    options.count("--rate", 5, "frames a second from each camera", least=2)
    options.count("--every", 60, "seconds between faults", least=1)
    given = options.parse_args()

    with tempfile.TemporaryDirectory() as temporary, RtspServer(folder := Path(temporary)) as cameras:
        clip = film(folder / "clip.mp4", parse_size(given.size), given.rate, seconds=30)
        sources = [f"{name}={cameras.url(name)}" for name in NAMES]
        with Server(folder, *sources, size=given.size, device=given.device) as server:
            site = Site(cameras, clip, server)
            site.recover()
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
            print(f"Tracebacks in the log: {server.output().count('Traceback')}; exit status: {server.stop()}")


if __name__ == "__main__":
    main()
