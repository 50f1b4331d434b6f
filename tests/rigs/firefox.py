"""The viewer in the system's Firefox, over WebDriver BiDi. Playwright drives only a build of its own."""

import itertools
import json
import re
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from websockets.sync.client import connect

from tests.rigs.browser import PATIENCE_MS, Tab
from tests.rigs.waiting import wait_until

_PREFERENCES = {
    "network.proxy.type": 0,
    "network.dns.forceResolve": "127.0.0.1",  # So that nothing leaves this machine.
    "dom.ipc.processPrelaunch.enabled": False,
    "browser.download.folderList": 2,
    "browser.download.alwaysOpenPanel": False,
}


class Firefox:
    def __init__(self, socket, downloads):
        self.downloads = downloads
        self.events = []
        self._socket = socket
        self._ids = itertools.count()
        self.call("session.new", capabilities={})
        self.call("session.subscribe", events=["log.entryAdded", "browsingContext.downloadEnd"])

    def call(self, method, **params):
        number = next(self._ids)
        self._socket.send(json.dumps({"id": number, "method": method, "params": params}))
        while (message := json.loads(self._socket.recv(PATIENCE_MS / 1000))).get("id") != number:
            self.events.append(message)
        assert message["type"] == "success", message
        return message["result"]


@contextmanager
def firefox():
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    assert program, "firefox is not on PATH"
    with tempfile.TemporaryDirectory() as folder:
        profile, downloads, output = (Path(folder, name) for name in ("profile", "downloads", "output.log"))
        profile.mkdir()
        downloads.mkdir()
        preferences = _PREFERENCES | {"browser.download.dir": str(downloads)}
        lines = [f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in preferences.items()]
        (profile / "user.js").write_text("".join(lines))
        command = [program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port=0"]
        with output.open("w") as log, subprocess.Popen(command, stdout=log, stderr=log) as process:
            try:
                address = wait_until(lambda: re.search(r"listening on (ws://\S+)\n", output.read_text()), "Firefox")
                with connect(f"{address[1]}/session", max_size=None, proxy=None) as socket:
                    yield Firefox(socket, downloads)
            finally:
                process.terminate()


class FirefoxTab(Tab):
    def __init__(self, browser, url, size=(720, 600)):
        super().__init__(url)
        self._browser = browser
        self._context = browser.call("browsingContext.create", type="tab")["context"]
        self._call("browsingContext.setViewport", viewport={"width": size[0], "height": size[1]})

    def leave(self):
        super().leave()
        self.errors += [entry["text"] for entry in self._take("log.entryAdded") if entry["level"] == "error"]

    def close(self):
        self._call("browsingContext.close")

    def load(self, address):
        self._call("browsingContext.navigate", url=address, wait="complete")

    def evaluate(self, function, argument=None):
        expression = f"(async () => JSON.stringify((await ({function})({json.dumps(argument)})) ?? null))()"
        target = {"context": self._context}
        answer = self._browser.call("script.evaluate", expression=expression, target=target, awaitPromise=True)
        assert answer["type"] == "success", answer
        return json.loads(answer["result"]["value"])

    def drag(self, start, *further):
        first, *rest = [{"type": "pointerMove", "x": x, "y": y} for x, y in (start, *further)]
        self._point(first, {"type": "pointerDown", "button": 0}, *rest, {"type": "pointerUp", "button": 0})

    def hover(self, point):
        self._point({"type": "pointerMove", "x": point[0], "y": point[1]})

    def download(self, action):
        action()
        [ended] = self.wait(lambda: self.evaluate("() => 1") and self._take("browsingContext.downloadEnd"), "a file")
        path = Path(ended["filepath"])
        return path.rename(Path(tempfile.mkdtemp(dir=path.parent), path.name))

    def _point(self, *actions):
        self._call("input.performActions", actions=[{"type": "pointer", "id": "mouse", "actions": actions}])

    def _call(self, method, **params):
        return self._browser.call(method, context=self._context, **params)

    def _take(self, method):
        events = self._browser.events
        taken = [event["params"] for event in events if event.get("method") == method]
        events[:] = [event for event in events if event.get("method") != method]
        return taken
