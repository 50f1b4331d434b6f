"""A real `ownflow serve` on loopback.

with serve(tmp_path, "demo") as server:
    server.wait_running("demo")
    server.http.get("/api/v1/streams/demo/fields/flow")
"""

import os
import re
import signal
import socket
import ssl
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
import safetensors.numpy
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from ownflow.agent.pretrained import TRUNK, locate
from tests.rigs.waiting import wait_until

OWNFLOW = [sys.executable, "-m", "ownflow.app"]
STREAMS = "/api/v1/streams"
PATIENCE = 60


def environment(**settings):
    """This process's variables, with only the given `OWNFLOW_*` settings."""
    kept = {key: value for key, value in os.environ.items() if not key.startswith("OWNFLOW_")}
    return kept | {f"OWNFLOW_{key.upper()}": str(value) for key, value in settings.items() if value is not None}


def receive(client, timeout=PATIENCE):
    return safetensors.numpy.load(client.recv(timeout))


def python_path(folder):
    """The variable that makes a child process look in `folder` first, and then wherever this one does."""
    return {"PYTHONPATH": os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))}


def sabotage(folder):
    """Variables under which a worker suffers the fault that is written to `folder`/fault."""
    return python_path(Path(__file__).with_name("sabotage")) | {"SABOTAGE": str(folder / "fault")}


def without_click_model(folder):
    """A folder for `models=` that has the trunk alone. Clicks then keep their first outline, and cost little."""
    trunk = TRUNK.within(folder / "models")
    trunk.parent.mkdir(parents=True, exist_ok=True)
    if not trunk.exists():
        trunk.symlink_to(locate(TRUNK, None))
    return trunk.parent


def deaf_client(server, path):
    """A WebSocket that is opened and then never read. `path` follows /api/v1/streams/."""
    client = socket.create_connection(("127.0.0.1", httpx.URL(server.url).port), PATIENCE)
    lines = [
        f"GET {STREAMS}/{path} HTTP/1.1",
        "Host: localhost",
        "Connection: Upgrade",
        "Upgrade: websocket",
        "Sec-WebSocket-Version: 13",
        f"Sec-WebSocket-Key: {'A' * 22}==",
        "Sec-WebSocket-Extensions: permessage-deflate",
    ]
    client.sendall("\r\n".join([*lines, "", ""]).encode())
    return client


class Server:
    """Keywords become `OWNFLOW_*` variables; None leaves a setting at the product's default.

    By default it takes a free port, one thread and a small working size, and keeps its state in `folder`.
    It can be started again after it has stopped.
    """

    def __init__(self, folder, *arguments, env=None, verify=True, command=(*OWNFLOW, "serve"), **settings):
        self.folder = Path(folder)
        self.state = self.folder / "state"
        self.arguments = [str(argument) for argument in arguments]
        self.settings = {"port": 0, "size": "96x72", "threads": 1, "state_dir": self.state} | settings
        self._env, self._verify, self._command = env or {}, verify, command
        self._output = self.folder / "output.log"
        self.process = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()

    def start(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        with self._output.open("w") as output:
            self.process = subprocess.Popen(
                [*self._command, *self.arguments],
                env=environment(**self.settings) | self._env,
                cwd=self.folder,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        try:
            printed = wait_until(self._address, "the viewer's address")
            self.url, self.token = printed[1], printed[2] or self.settings.get("token")
            self.headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
            self.http = httpx.Client(
                base_url=self.url,
                headers=self.headers,
                timeout=PATIENCE,
                verify=self._verify,
                trust_env=False,
            )
        except BaseException:
            self.kill()
            raise
        return self

    def stop(self, number=signal.SIGTERM, group=False):
        """The exit status. A terminal sends Ctrl-C to the whole `group`."""
        (os.killpg if group else os.kill)(self.process.pid, number)
        return self.process.wait(PATIENCE)

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        if hasattr(self, "http"):
            self.http.close()

    def output(self):
        return self._output.read_text()

    def processes(self):
        """The server first, then all that it has started."""
        server = psutil.Process(self.process.pid)
        return [server, *server.children(recursive=True)]

    def workers(self):
        """Oldest first."""
        return self._started_with("--multiprocessing-fork")

    def click_models(self):
        return self._started_with("ownflow.app.worker.click_process")

    def _started_with(self, argument):
        found = []
        for process in self.processes():
            with suppress(psutil.Error):
                found += [process] if argument in process.cmdline() else []
        return sorted(found, key=lambda process: (process.create_time(), process.pid))

    def call(self, method, path, expect=200, **options):
        """`path` follows /api/v1/streams/."""
        response = self.http.request(method, f"{STREAMS}/{path}".rstrip("/"), **options)
        assert response.status_code == expect, f"{response.status_code} {response.text[:500]}\n{self.output()}"
        return response

    def status(self, name):
        return self.call("GET", name).json()

    def change(self, name, **changes):
        return self.call("PATCH", name, json=changes).json()

    def add(self, name, source, **more):
        return self.call("POST", "", 201, json={"name": name, "source": source, **more}).json()

    def snapshot(self, name, fields):
        return safetensors.numpy.load(self.call("GET", f"{name}/snapshot", params={"fields": fields}).content)

    def wait_for(self, name, condition, what="a status", timeout=PATIENCE):
        """The first status that meets `condition`."""
        try:
            return wait_until(lambda: condition(s := self.status(name)) and s, f"{what} of {name}", timeout)
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.status(name)}\n{self.output()}") from None

    def wait_running(self, name, frames=3, timeout=PATIENCE):
        """Until the stream runs, and has taken this many more frames."""
        first = self.wait_for(name, lambda s: s["state"] == "running", "the running state", timeout)
        return self.wait_for(name, lambda s: s["seq"] >= first["seq"] + frames, "more frames", timeout)

    def socket(self, path, **options):
        """`path` follows /api/v1/streams/."""
        tls = {"ssl": self._verify} if isinstance(self._verify, ssl.SSLContext) else {}
        defaults = {"additional_headers": self.headers, "max_size": None, "proxy": None, "close_timeout": 0.2}
        address = f"ws{self.url.removeprefix('http')}{STREAMS}/{path}"
        return connect(address, open_timeout=PATIENCE, **defaults | tls | options)

    def _address(self):
        assert self.process.poll() is None, self.output()
        return re.search(r"Viewer: (\S+?)/(?:#token=(\S+))?\n", self.output())


serve = Server


def streamless(folder, *arguments, **settings):
    """A server with no stream of its own, not even the demo."""
    (folder / "none.toml").write_text("[streams]\n")
    return serve(folder, "--config", "none.toml", *arguments, **settings)


def closing(client):
    """Reads a WebSocket to its end, and returns the close code and the reason."""
    try:
        while True:
            client.recv(PATIENCE)
    except ConnectionClosed as closed:
        return closed.rcvd.code, closed.rcvd.reason


def refused(folder, *arguments, env=None, **settings):
    """What `ownflow serve` says when it will not start."""
    settings = {"port": 0, "size": "96x72", "state_dir": Path(folder) / "state"} | settings
    command = [*OWNFLOW, "serve", *map(str, arguments)]
    env = environment(**settings) | (env or {})
    done = subprocess.run(command, env=env, cwd=folder, capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode in (1, 2), done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done.stderr
