"""What still cameras cost: one beside a busy one, and then many at --fps 5 that each see one passer-by a lap.

Each is a 640×480 RTSP camera at 30 frames a second, with sensor noise. Needs mediamtx and ffmpeg.
"""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from benchmarks.harness import Options, Table, read_video
from benchmarks.serving import cores_used, draw_line, encode, film, usage
from ownflow.agent.scenes import Tabletop
from tests.rigs.rtsp import RtspServer
from tests.rigs.server import Server

PARTS = ("one", "many")
SIZE, RATE = (640, 480), 30

_NOISE = 2.0  # Levels.
_LAP_SECONDS, _PASS_SECONDS = 40, 4
_START_SECONDS = 300  # Many workers load PyTorch at once.


def scene(picture: np.ndarray, seconds: int, passer: bool) -> Iterator[np.ndarray]:
    """A figure a third of the picture high walks across in the last seconds, if there is a `passer`."""
    random, (width, height) = np.random.default_rng(0), SIZE
    figure = cv2.resize(random.uniform(0, 255, (8, 3, 3)), (width // 12, height // 3), interpolation=cv2.INTER_CUBIC)
    tall, wide = figure.shape[:2]
    for index in range(seconds * RATE):
        canvas = np.pad(picture.astype(np.float32), ((0, 0), (wide, wide), (0, 0)))
        if passer and (share := (index / RATE - seconds) / _PASS_SECONDS + 1) > 0:
            left = round(share * (width + wide))
            canvas[tall : 2 * tall, left : left + wide] = figure
        noisy = canvas[:, wide:-wide] + _NOISE * random.standard_normal((height, width, 1), np.float32)
        yield noisy.clip(0, 255).astype(np.uint8)


def one(folder: Path, cameras: RtspServer, picture: np.ndarray, seconds: int, device: str) -> None:
    clips = {"busy": film(folder / "busy.mp4", SIZE, RATE)}
    clips["still"] = encode(folder / "still.mp4", scene(picture, 6, passer=False), SIZE, RATE)
    table = Table("Cores used by one camera, the server included", 3)
    for fps in (None, 5):
        figures = {}
        for name, clip in clips.items():
            camera = cameras.publish(clip, name)
            source = f"cam={cameras.url(name)}"
            with Server(folder / f"{name}{fps}", source, size=None, threads=None, device=device, fps=fps) as server:
                server.wait_running("cam", frames=20)  # Past the steps that are recorded.
                time.sleep(5)
                figures[name] = cores_used(server, seconds)
            camera.kill()
        table.add(f"--fps {fps}" if fps else "every frame", figures | {"ratio": figures["still"] / figures["busy"]})


def many(folder: Path, cameras: RtspServer, picture: np.ndarray, count: int, laps: int, device: str) -> None:
    clip, names = encode(folder / "lap.mp4", scene(picture, _LAP_SECONDS, passer=True), SIZE, RATE), []
    for number in range(count):
        names.append(f"cam{number}")
        cameras.publish(clip, names[-1])
        time.sleep(_PASS_SECONDS / 2)  # So two or three are busy at once.
    sources = [f"{name}={cameras.url(name)}" for name in names]
    with Server(folder / "many", *sources, size=None, threads=None, device=device, fps=5) as server:
        for name in names:
            server.wait_running(name, frames=20, timeout=_START_SECONDS)
            draw_line(server, name)
        span = {"since": time.time(), "until": time.time() + laps * _LAP_SECONDS}
        before = sum(server.status(name)["dropped"] for name in names)
        cores = cores_used(server, laps * _LAP_SECONDS + 2)
        kinds = [event["kind"] for event in server.http.get("/api/v1/events", params=span | {"limit": 1000}).json()]
        figures = {
            "cores": cores,
            "MB resident": usage(server.processes())["MB"],
            "MB, shared pages once": sum(process.memory_full_info().pss for process in server.processes()) / 1e6,
            "passers": count * laps,
            "crossed events": kinds.count("crossed"),
            "other events": len(kinds) - kinds.count("crossed"),
            "dropped frames": sum(server.status(name)["dropped"] for name in names) - before,
        }
    Table(f"Mostly still cameras at --fps 5, over {laps * _LAP_SECONDS} s", 2).add(f"{count} cameras", figures)


def main() -> None:
    options = Options(__doc__)
    options.subset("--parts", PARTS)
    options.count("--seconds", 15, "of each measurement of one camera", least=1)
    options.count("--cameras", 8, "how many run together", least=1)
    options.count("--laps", 2, f"of {_LAP_SECONDS} s, for which they run", least=1)
    options.add_argument("--clip", type=Path, help="a video whose first frame is the scene, instead of the demo's")
    given = options.parse_args()
    picture = next(read_video(given.clip, SIZE)) if given.clip else next(Tabletop(SIZE)).frame

    with tempfile.TemporaryDirectory() as temporary, RtspServer(folder := Path(temporary)) as cameras:
        if "one" in given.parts:
            one(folder, cameras, picture, given.seconds, given.device)
        if "many" in given.parts:
            many(folder, cameras, picture, given.cameras, given.laps, given.device)


if __name__ == "__main__":
    main()
