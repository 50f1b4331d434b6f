"""Where events are delivered to, on loopback: a real Mosquitto with a listener, and a webhook."""

import getpass
import json
import shutil
import socket
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import paho.mqtt.client as paho

from tests.rigs.waiting import free_port, wait_until


class Broker:
    """It keeps `messages`, as pairs of a topic and a payload, and misses none while it is stopped and started.

    With `certificate`, a pair of files, it also speaks TLS on `tls_port`.
    """

    def __init__(self, folder, certificate=None):
        self.port, self.tls_port, self.messages = free_port(), free_port(), []
        self._config = folder / "mosquitto.conf"
        lines = [f"user {getpass.getuser()}", "persistence true", f"persistence_location {folder}/"]
        lines += ["allow_anonymous true", f"listener {self.port} 127.0.0.1"]
        if certificate:
            lines += [f"listener {self.tls_port} 127.0.0.1", f"certfile {certificate[0]}", f"keyfile {certificate[1]}"]
        self._config.write_text("\n".join([*lines, ""]))
        self._listener = paho.Client(paho.CallbackAPIVersion.VERSION2, "listener", clean_session=False)
        self._listener.reconnect_delay_set(0.1, 0.1)
        self._listener.on_message = lambda _, __, message: self.messages.append((message.topic, message.payload))

    def __enter__(self):
        self.start()
        subscribed = threading.Event()
        self._listener.on_subscribe = lambda *_: subscribed.set()
        self._listener.connect("127.0.0.1", self.port)
        self._listener.subscribe("#", qos=1)
        self._listener.loop_start()
        wait_until(subscribed.is_set, "the subscription")
        return self

    def __exit__(self, *_):
        self._listener.disconnect()
        self._listener.loop_stop()
        self.stop()

    def start(self):
        program = shutil.which("mosquitto")
        assert program, "mosquitto is not on PATH"
        self._process = subprocess.Popen([program, "-c", self._config], stderr=subprocess.DEVNULL)
        wait_until(self._listens, "the broker")

    def stop(self):
        self._process.terminate()
        self._process.wait()

    def payloads(self, topic):
        return [payload for each, payload in list(self.messages) if each == topic]

    def latest(self):
        """Each topic's last payload, unless that cleared it."""
        return {topic: payload for topic, payload in dict(list(self.messages)).items() if payload}

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class Hook(HTTPServer):
    """Answers each POST with `status`, and keeps those that it accepted in `posts`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.status, self.posts = 204, []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def events(self):
        return [json.loads(post.body) for post in list(self.posts)]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body, status = self.rfile.read(int(self.headers["content-length"])), self.server.status
        if status < 300:
            self.server.posts.append(SimpleNamespace(path=self.path, headers=self.headers, body=body))
        self.send_response(status)
        self.end_headers()

    def log_message(self, *_):
        pass
