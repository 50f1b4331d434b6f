"""The viewer in a real Chromium, for tests, benchmarks and screenshots."""

import base64
import json
import shutil
from contextlib import contextmanager
from urllib.parse import urlencode

import cv2
import numpy as np
from playwright.sync_api import expect, sync_playwright

from tests.rigs.waiting import wait_until

PATIENCE_MS = 60_000
REMOTE_NAME = "cameras.test"  # Loopback under a name that the browser does not trust as localhost.

_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    "--no-proxy-server",
    f"--host-resolver-rules=MAP {REMOTE_NAME} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--use-fake-device-for-media-stream=fps=15",
    "--use-fake-ui-for-media-stream",
]
# With no GPU, WebGL is emulated. The page itself is then drawn faster without that emulation.
_SOFTWARE = ["--disable-gpu", "--enable-unsafe-swiftshader"]


@contextmanager
def chromium(gpu=False):
    program = shutil.which("chromium")
    assert program, "chromium is not on PATH"
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        flags = _FLAGS + (["--enable-gpu"] if gpu else _SOFTWARE)
        browser = playwright.chromium.launch(executable_path=program, args=flags)
        try:
            yield browser
        finally:
            browser.close()


class Viewer:
    """One tab, with cookies of its own. `options` are those of a Playwright context."""

    def __init__(self, browser, url, size=(720, 600), **options):
        self.url = url
        self.context = browser.new_context(viewport={"width": size[0], "height": size[1]}, **options)
        self.context.set_default_timeout(PATIENCE_MS)
        self.page = self.context.new_page()
        self.canvas = self.page.locator("#stage canvas")
        self.errors = []
        self.page.on("console", lambda note: note.type == "error" and self.errors.append(note.text))
        self.page.on("pageerror", lambda error: self.errors.append(error.stack))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.context.close()

    def go(self, **address):
        """Loads the page with this view in its address. `flow_style` stands for `flow.style`."""
        self.page.goto(f"{self.url}/#{urlencode({k.replace('_', '.'): v for k, v in address.items()})}")
        return self

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def choose(self, name):
        self.page.get_by_role("radio", name=name, exact=True).check()

    def seq(self, canvas=None):
        return int((canvas or self.canvas).get_attribute("data-seq") or -1)

    def wait_drawn(self, overlay, seq=None):
        expect(self.canvas).to_have_attribute("data-overlay", overlay)
        if seq is not None:
            expect(self.canvas).to_have_attribute("data-seq", str(seq))
        return self

    def wait_frames(self, count=3):
        first = wait_until(lambda: self.seq() + 1, "a frame")
        wait_until(lambda: self.seq() >= first + count, f"{count} more frames")

    def pixels(self, size=None, canvas=None):
        """What the canvas holds after the next paint, as RGB integers, shrunk to `size` if one is given."""
        address = (canvas or self.canvas).evaluate(
            "async (canvas) => (await new Promise(requestAnimationFrame), canvas.toDataURL())"
        )
        png = np.frombuffer(base64.b64decode(address.partition(",")[2]), np.uint8)
        picture = cv2.imdecode(png, cv2.IMREAD_COLOR_RGB)
        return (cv2.resize(picture, size, interpolation=cv2.INTER_AREA) if size else picture).astype(int)

    def spot(self, x, y, size):
        """Where the middle of a frame's pixel lies in the window."""
        self.canvas.evaluate("(canvas) => canvas.scrollIntoView({ block: 'nearest' })")
        box = self.canvas.bounding_box()
        return box["x"] + (x + 0.5) * box["width"] / size[0], box["y"] + (y + 0.5) * box["height"] / size[1]

    def download(self, action):
        with self.page.expect_download() as started:
            action()
        return started.value

    def watch_subscriptions(self):
        """A list that from now on has one entry for each open socket: the names that it asks for."""
        subscriptions = []

        def follow(socket):
            names = set(socket.url.partition("fields=")[2].partition("&")[0].split("%2C"))

            def update(text):
                if "fields" in (word := json.loads(text)):
                    names.clear()
                    names.update(word["fields"])

            subscriptions.append(names)
            socket.on("framesent", update)
            socket.on("close", lambda _: subscriptions.remove(names))

        self.page.on("websocket", follow)
        return subscriptions

    def wait(self, condition, what):
        """Like `wait_until`, but lets the browser's events arrive meanwhile."""
        return wait_until(lambda: self.page.wait_for_timeout(1) or condition(), what)
