"""What the viewer draws and receives, in Chromium, from a real `ownflow serve` with default settings.

default     the first view, while the stream learns
frozen      the same with learning frozen, so that more frames come
motion      the flow, with learning frozen
all fields  the grid, with learning frozen
replay      the first view stepping through its timeline as fast as it can, with the stream paused: the
            viewer's own ceiling, up to the display's 60 frames a second
all replay  the same for the grid
"""

import tempfile
import time
from pathlib import Path

import psutil

from tests.rigs.browser import Viewer, chromium
from tests.rigs.server import Server

from .harness import Options, Table

_NAME = "measured"
_WINDOW = (1280, 720)

_COUNT = """
window.counts = { drawn: 0, received: 0, bytes: 0 };
window.WebSocket = class extends WebSocket {
  constructor(address) {
    super(address);
    this.addEventListener("message", ({ data }) => {
      counts.received += 1;
      counts.bytes += data.byteLength;
    });
  }
};
let shown;
new MutationObserver(([{ target }]) => {
  if (target.dataset.seq !== shown && target.dataset.overlay) counts.drawn += 1;
  shown = target.dataset.seq;
}).observe(document, { subtree: true, attributeFilter: ["data-seq"] });
"""

_REPLAY = """(frames) => {
  const scrubber = document.querySelector(".track input");
  let [turn, moved] = [0, -1];
  (function next() {
    if (counts.drawn !== moved) {
      moved = counts.drawn;
      scrubber.value = (turn++ % frames) - frames;
      scrubber.dispatchEvent(new Event("input"));
    }
    requestAnimationFrame(next);
  })();
}"""


def browser_seconds() -> float:
    """The CPU time of all of Chromium's processes, which other work on the machine changes little."""
    return sum(sum(p.cpu_times()[:2]) for p in psutil.Process().children(recursive=True) if "chrom" in p.name())


def measure(viewer: Viewer, server: Server, seconds: float) -> dict[str, float]:
    def read() -> dict[str, float]:
        return {
            **viewer.page.evaluate("counts"),
            "seq": server.status(_NAME)["seq"],
            "cpu": browser_seconds(),
            "at": time.perf_counter(),
        }

    viewer.page.wait_for_timeout(1000)
    before = read()
    viewer.page.wait_for_timeout(1000 * seconds)
    grown = {name: value - before[name] for name, value in read().items()}
    megabits = 8e-6 * grown["bytes"]
    return {
        "learner fps": grown["seq"] / grown["at"],
        "received fps": grown["received"] / grown["at"],
        "drawn fps": grown["drawn"] / grown["at"],
        "browser ms a frame": 1000 * grown["cpu"] / max(grown["drawn"], 1),
        "Mbit/s": megabits / grown["at"],
        "Mbit/s at 30 fps": 30 * megabits / max(grown["received"], 1),
    }


def main() -> None:
    options = Options(__doc__)
    options.add_argument("source", nargs="?", default="demo", help="a video file, or any other source")
    options.add_argument("--size", help="the working size, as WxH")
    options.add_argument("--gpu", action="store_true", help="let Chromium draw on a GPU, not in software")
    options.count("--seconds", 6, "for each row", least=1)
    args = options.parse_args()
    source = Path(args.source).resolve() if Path(args.source).exists() else args.source

    with (
        tempfile.TemporaryDirectory() as folder,
        Server(folder, f"{_NAME}={source}", size=args.size, threads=None, device=args.device) as server,
        chromium(gpu=args.gpu) as browser,
        Viewer(browser, server.url, _WINDOW) as viewer,
    ):
        width, height = server.wait_running(_NAME, frames=5)["size"]
        table = Table(f"The viewer at {_WINDOW[0]}×{_WINDOW[1]}, working size {width}×{height}", digits=1)
        viewer.page.add_init_script(_COUNT)
        viewer.go().wait_drawn("tracks")
        table.add("default", measure(viewer, server, args.seconds))

        server.change(_NAME, learning=False)
        table.add("frozen", measure(viewer, server, args.seconds))

        viewer.choose("Motion")
        table.add("motion", measure(viewer, server, args.seconds))

        viewer.choose("All fields")
        table.add("all fields", measure(viewer, server, args.seconds))

        viewer.choose("Overlay")
        viewer.choose("Tracks")
        before = viewer.wait_drawn("tracks").page.evaluate("counts.received")
        viewer.wait(lambda: viewer.page.evaluate("counts.received") > before + 12, "frames to replay")
        server.change(_NAME, paused=True)
        viewer.page.evaluate(_REPLAY, 10)
        table.add("replay", measure(viewer, server, args.seconds))

        viewer.choose("All fields")
        table.add("all replay", measure(viewer, server, args.seconds))


if __name__ == "__main__":
    main()
