"""Takes the README's picture: the viewer on `car-detection.mp4` of Intel's sample videos (CC BY 4.0).

It draws a line and names one car, and takes the clip frame by frame, so that a busy machine drops none.
"""

import argparse
import tempfile
from pathlib import Path

import cv2
import numpy as np

from tests.rigs.browser import Viewer, chromium
from tests.rigs.server import Server
from tests.rigs.waiting import wait_until

NAME = "Car park"
WINDOW = (1400, 820)
LINE = {"name": "Gate", "points": [[0.04, 0.72], [0.96, 0.72]]}
CLICK = (0.52, 0.68)  # Where the red car's bonnet passes, in fractions of the frame.
LEAST_FRAMES = 60  # Before the click, so that the empty road is known.
FRAMES_AFTER = 12


def step(server: Server) -> int:
    return int(server.call("POST", f"{NAME}/step").json()["seq"])


def is_red(server: Server, x: int, y: int) -> bool:
    red, green, _ = server.snapshot(NAME, "frame")["frame"][y, x].astype(int)
    return bool(red > green + 50)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path, help="a copy of car-detection.mp4")
    parser.add_argument("--out", type=Path, default=Path(__file__).parents[1] / "docs/images/demo.jpg")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder, Server(folder, f"{NAME}={args.video.resolve()}", size=None) as server:
        server.change(NAME, paused=True)
        server.call("PUT", f"{NAME}/zones", json=[LINE])
        width, height = server.wait_for(NAME, lambda status: status["size"])["size"]
        x, y = round(CLICK[0] * width), round(CLICK[1] * height)
        while step(server) < LEAST_FRAMES or not is_red(server, x, y):
            pass
        click = {"label": "red car", "by": "instance", "x": x, "y": y, "extent": "whole"}
        server.call("POST", f"{NAME}/labels", json=click)
        wait_until(lambda: not server.call("GET", f"{NAME}/labels").json()["pending"], "the final outline", 300)
        for _ in range(FRAMES_AFTER):
            shown = step(server)
        with chromium() as browser, Viewer(browser, server.url, WINDOW, color_scheme="dark") as viewer:
            viewer.go().wait_drawn("tracks", shown)
            viewer.page.locator("#latest img").first.wait_for()
            viewer.page.wait_for_timeout(2000)  # For the counts and the thumbnails.
            shot = np.asarray(cv2.imdecode(np.frombuffer(viewer.page.screenshot(), np.uint8), cv2.IMREAD_COLOR))
    sharp_colour = [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]
    args.out.write_bytes(cv2.imencode(".jpg", shot, [cv2.IMWRITE_JPEG_QUALITY, 80, *sharp_colour])[1].tobytes())
    print(f"Wrote {args.out}")


if __name__ == "__main__":
    main()
