"""A reverse proxy on loopback that serves a server under a path, and takes that path off each request."""

import re
import socket
import threading
from contextlib import contextmanager, suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit


def _pump(read, sink):
    with suppress(OSError):
        while data := read(65536):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


class _Handler(StreamRequestHandler):
    rbufsize = 0

    def handle(self):
        front, head = self.server, b""
        while (line := self.rfile.readline()).strip():
            head += line
        head, inside = re.subn(rb"^(\w+ )" + front.path.encode(), rb"\1", head)
        if not inside:
            self.wfile.write(b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
            return
        if not (front.passes_sockets and b"Upgrade: websocket" in head):
            head = re.sub(rb"(?m)^(Connection|Upgrade):.*\n", b"", head) + b"Connection: close\r\n"
        with socket.create_connection(front.target) as back:
            back.sendall(head + b"\r\n")
            threading.Thread(target=_pump, args=(self.connection.recv, back), daemon=True).start()
            _pump(back.recv, self.connection)


@contextmanager
def proxy(url, path):
    """Has a `url`. Set `passes_sockets` to False for one that was not told to pass WebSockets on."""
    with ThreadingTCPServer(("127.0.0.1", 0), _Handler) as front:
        front.daemon_threads = front.passes_sockets = True
        front.path, front.target = path, ("127.0.0.1", urlsplit(url).port)
        front.url = f"http://127.0.0.1:{front.server_address[1]}{path}"
        threading.Thread(target=front.serve_forever, daemon=True).start()
        try:
            yield front
        finally:
            front.shutdown()
