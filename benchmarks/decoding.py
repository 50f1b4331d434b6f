"""What a camera's frame costs before the learner sees it, and what `ownflow run` adds to the learner's step.

Decoding is in milliseconds of CPU a frame, over all threads, on the demo scene with sensor noise, at a
camera's usual bit rates. The baseline is OpenCV's reader followed by an area resize. Needs ffmpeg.
"""

import contextlib
import io
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np

from benchmarks.harness import Options, Table, maker
from benchmarks.serving import film
from ownflow.app.offline.commands import run
from ownflow.app.offline.starting import DEFAULT_FIELDS
from ownflow.app.sources import Size, Sizing
from ownflow.app.sources.files import read_video
from tests.rigs.rtsp import ffmpeg

CAMERAS = {"480p": ((640, 480), 1.0), "1080p": ((1920, 1080), 4.0), "4K": ((3840, 2160), 12.0)}  # Mbit/s.
CODECS = {
    "H.264": "-c:v libx264 -preset superfast -tune zerolatency",
    "H.265": "-c:v libx265 -preset ultrafast -tune zerolatency -x265-params log-level=none",
}


def encode(scene: Path, camera: str, codec: str, frames: int) -> Path:
    (width, height), megabits = CAMERAS[camera]
    path = scene.with_name(f"{camera}-{codec}-{frames}.mp4")
    picture = f"-vf noise=alls=3:allf=t,scale={width}:{height} -frames:v {frames}"
    ffmpeg("-i", scene, f"{picture} {CODECS[codec]} -g 30 -b:v {megabits}M", path)
    return path


def cpu_ms(frames: Iterable[object]) -> float:
    began = time.process_time()
    count = sum(1 for _ in frames)
    return 1000 * (time.process_time() - began) / count


def by_opencv(clip: Path, size: Size) -> Iterator[np.ndarray]:
    capture = cv2.VideoCapture(str(clip))
    while (bgr := capture.read()[1]) is not None:
        yield cv2.cvtColor(cv2.resize(bgr, size, interpolation=cv2.INTER_AREA), cv2.COLOR_BGR2RGB)
    capture.release()


def decoding(clip: Path, source: Size) -> dict[str, float]:
    sizing = Sizing()
    dropped = min(cpu_ms(read_video(clip, print)) for _ in range(2))
    used = min(cpu_ms(picture.frame(sizing) for picture in read_video(clip, print)) for _ in range(2))
    opencv = min(cpu_ms(by_opencv(clip, sizing(source))) for _ in range(2))
    return {"dropped frame": dropped, "used frame": used, "OpenCV": opencv, "used / OpenCV": used / opencv}


def offline(clip: Path, device: str) -> None:
    frames = [picture.frame(Sizing((320, 240))) for picture in read_video(clip, print)]

    def bare(count: int = len(frames)) -> None:
        agent = maker(device)()
        for frame in frames[:count]:
            fields = agent.step(frame.rgb, time=frame.time)
            for name in DEFAULT_FIELDS:
                fields[name]

    def whole() -> None:
        with contextlib.redirect_stderr(io.StringIO()):
            run(clip.parent / "out", [str(clip)], size="320x240", device=device, overwrite=True)

    def wall_ms(job: Callable[[], None]) -> float:
        began = time.perf_counter()
        job()
        return 1000 * (time.perf_counter() - began) / len(frames)

    bare(5)
    step, total = wall_ms(bare), wall_ms(whole)
    table = Table("ownflow run at 320x240 with the default fields, in milliseconds a frame", 2)
    table.add("480p H.264", {"steps alone": step, "ownflow run": total, "ratio": total / step})


def main() -> None:
    options = Options(__doc__)
    options.subset("--cameras", CAMERAS)
    options.count("--frames", 30, "of each clip that is only decoded")
    options.count("--steps", 90, "of the clip for ownflow run")
    arguments = options.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scene = film(Path(folder, "scene.mp4"), (640, 480), 30, -(-max(arguments.frames, arguments.steps) // 30))
        table = Table("Decoding to the working size, in milliseconds of CPU a frame", 2)
        for camera in arguments.cameras:
            for codec in CODECS:
                clip = encode(scene, camera, codec, arguments.frames)
                table.add(f"{camera} {codec}", decoding(clip, CAMERAS[camera][0]))
        offline(encode(scene, "480p", "H.264", arguments.steps), arguments.device)


if __name__ == "__main__":
    main()
