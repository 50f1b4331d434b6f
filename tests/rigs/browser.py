"""The viewer in a real browser, for tests, benchmarks and screenshots."""

import base64
import json
import shutil
from contextlib import contextmanager
from urllib.parse import quote, urlencode

import cv2
import numpy as np
from playwright.sync_api import expect, sync_playwright

from tests.rigs.waiting import wait_until

PATIENCE_MS = 60_000
REMOTE_NAME = "cameras.test"  # Loopback under a name that the browser does not trust as localhost.

# The window's own controls are web pages too, and would take a third of the time of each page load.
_UNUSED = (
    "InitialWebUI,PreloadTopChromeWebUI,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,WebUIOmniboxPopup,WebUIReloadButton,"
    "BackForwardCache,HttpsUpgrades,MediaRouter,NetworkTimeServiceQuerying,OptimizationHints,PaintHolding,"
    "RenderDocument,SpareRendererForSitePerProcess"
)
_FLAGS = [
    f"--disable-features={_UNUSED}",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    "--no-proxy-server",
    f"--host-resolver-rules=MAP {REMOTE_NAME} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--use-fake-device-for-media-stream=fps=5",
    "--use-fake-ui-for-media-stream",
]


@contextmanager
def chromium(gpu=False):
    program = shutil.which("chromium")
    assert program, "chromium is not on PATH"
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        flags = [*_FLAGS, "--enable-gpu" if gpu else "--disable-gpu"]
        browser = playwright.chromium.launch(executable_path=program, args=flags)
        try:
            yield browser
        finally:
            browser.close()


_FIND = """([selector, name]) => {
    const nameOf = (node) => node.ariaLabel ?? (node.querySelector("b") ?? node.labels?.[0] ?? node).textContent;
    const dialog = [...document.querySelectorAll("dialog")].at(-1);
    const nodes = [...(dialog ?? document).querySelectorAll(selector)];
    const node = nodes.find((found) => found.checkVisibility() && !found.disabled && nameOf(found) === name);
    node?.scrollIntoView({ block: "nearest", inline: "nearest" });
    const box = node?.getBoundingClientRect();
    return box && [box.x + box.width / 2, box.y + box.height / 2];
}"""
_SELECT = """([name, value]) => {
    const list = Object.assign(document.querySelector(`select[aria-label="${name}"]`), { value });
    list.dispatchEvent(new Event("change"));
}"""
_PIXELS = """async (selector) => {
    await new Promise(requestAnimationFrame);
    return document.querySelector(selector).toDataURL();
}"""
_BOX = """(selector) => {
    const node = document.querySelector(selector);
    node.scrollIntoView({ block: "nearest" });
    return node.getBoundingClientRect().toJSON();
}"""
_LEAVE = """async () => {
    document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "Escape", bubbles: true }));
    location.hash = "stream=nowhere";
    await new Promise((resolve) => addEventListener("hashchange", resolve, { once: true }));
    document.activeElement.blur();
    for (const toast of document.querySelectorAll(".toast")) toast.remove();
    for (const fold of document.querySelectorAll("details")) fold.open = false;
    for (const node of document.querySelectorAll("*")) node.scrollTo(0, 0);
}"""
STAGE = "#stage canvas"


class Tab:
    """What a test can do in any browser, from `load`, `evaluate`, `hover`, `drag` and `download` alone."""

    def __init__(self, url):
        self.url = url
        self.errors = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def go(self, **address):
        """Loads the page with this view in its address. `flow_style` stands for `flow.style`."""
        self.load(f"{self.url}/#{urlencode({k.replace('_', '.'): v for k, v in address.items()}, quote_via=quote)}")
        return self

    def leave(self):
        """Turns away from the stream, so that the next `go` starts afresh without the cost of loading the page."""
        self.hover((0, 0))
        self.evaluate(_LEAVE)

    def wait(self, condition, what):
        return wait_until(condition, what)

    def press(self, name, selector="button"):
        self.drag(self.wait(lambda: self.evaluate(_FIND, [selector, name]), f"a control called {name}"))

    def choose(self, name):
        self.press(name, "[type=radio]")

    def select(self, name, value):
        self.evaluate(_SELECT, [name, value])

    def texts(self, selector):
        return self.evaluate("(all) => [...document.querySelectorAll(all)].map((node) => node.textContent)", selector)

    def data(self, selector=STAGE):
        return self.evaluate("(selector) => ({ ...document.querySelector(selector)?.dataset })", selector)

    def seq(self):
        return int(self.data().get("seq") or -1)

    def wait_drawn(self, overlay, seq=None):
        wanted = {"overlay": overlay} | ({} if seq is None else {"seq": str(seq)})
        self.wait(lambda: wanted.items() <= self.data().items(), f"the picture to show {wanted}")
        return self

    def wait_frames(self, count=3):
        first = self.wait(lambda: self.seq() + 1, "a frame")
        self.wait(lambda: self.seq() >= first + count, f"{count} more frames")

    def pixels(self, size=None, selector=STAGE):
        """What a canvas holds after the next paint, as RGB integers, shrunk to `size` if one is given."""
        png = np.frombuffer(base64.b64decode(self.evaluate(_PIXELS, selector).partition(",")[2]), np.uint8)
        picture = cv2.imdecode(png, cv2.IMREAD_COLOR_RGB)
        return (cv2.resize(picture, size, interpolation=cv2.INTER_AREA) if size else picture).astype(int)

    def spot(self, x, y, size):
        """Where the middle of a frame's pixel lies in the window."""
        box = self.evaluate(_BOX, STAGE)
        return box["x"] + (x + 0.5) * box["width"] / size[0], box["y"] + (y + 0.5) * box["height"] / size[1]


class Viewer(Tab):
    """One tab of Chromium, with cookies of its own. `options` are those of a Playwright context."""

    def __init__(self, browser, url, size=(720, 600), **options):
        super().__init__(url)
        self.context = browser.new_context(viewport={"width": size[0], "height": size[1]}, **options)
        self.context.set_default_timeout(PATIENCE_MS)
        self.page = self.context.new_page()
        self.canvas = self.page.locator(STAGE)
        self.page.on("console", lambda note: note.type == "error" and self.errors.append(note.text))
        self.page.on("pageerror", lambda error: self.errors.append(error.stack))
        self.load, self.evaluate, self.close = self.page.goto, self.page.evaluate, self.context.close

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def leave(self):
        self.page.unroute_all(behavior="ignoreErrors")
        super().leave()

    def hover(self, point):
        self.page.mouse.move(*point)

    def drag(self, start, *further):
        """With one point, a click."""
        self.hover(start)
        self.page.mouse.down()
        for point in further:
            self.hover(point)
        self.page.mouse.up()

    def download(self, action):
        """The file that `action` saves, under its own name."""
        with self.page.expect_download() as started:
            action()
        saved = started.value.path()
        folder = saved.with_suffix(".named")
        folder.mkdir()
        return saved.rename(folder / started.value.suggested_filename)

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
