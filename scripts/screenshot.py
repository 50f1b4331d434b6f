"""Takes the README's picture: the viewer's first view of the demo, after it has learned for a while."""

import argparse
import tempfile
from pathlib import Path

import cv2
import numpy as np

from tests.rigs.browser import Viewer, chromium
from tests.rigs.server import Server

WINDOW = (1400, 860)
CANDIDATES = 24


def liveliest_screenshot(viewer: Viewer) -> np.ndarray:
    """Of several moments, the one in which the most of the picture is lit by motion."""
    box = viewer.canvas.bounding_box()
    left, top, width, height = (round(box[key]) for key in ("x", "y", "width", "height"))
    shots = []
    for _ in range(CANDIDATES):
        viewer.page.wait_for_timeout(1000)
        png = np.frombuffer(viewer.page.screenshot(), np.uint8)
        shots.append(np.asarray(cv2.imdecode(png, cv2.IMREAD_COLOR)))
    return max(shots, key=lambda shot: (shot[top : top + height, left : left + width].max(-1) > 170).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path(__file__).parents[1] / "docs/images/demo.jpg")
    parser.add_argument("--seconds", type=float, default=30, help="to learn before the first try")
    args = parser.parse_args()

    with (
        tempfile.TemporaryDirectory() as folder,
        Server(folder, "demo", size=None, threads=None) as server,
        chromium() as browser,
        Viewer(browser, server.url, WINDOW, color_scheme="dark") as viewer,
    ):
        viewer.go().wait_drawn("flow").page.wait_for_timeout(1000 * args.seconds)
        shot = liveliest_screenshot(viewer)
    sharp_colour = [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]
    args.out.write_bytes(cv2.imencode(".jpg", shot, [cv2.IMWRITE_JPEG_QUALITY, 75, *sharp_colour])[1].tobytes())
    print(f"Wrote {args.out}")


if __name__ == "__main__":
    main()
