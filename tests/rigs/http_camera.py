"""An HTTP camera on loopback, whose every path is a function of the test's own."""

import ssl
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def http_camera(routes, certificate=None):
    """Yields the base URL. A route takes the request, and returns (status, headers, chunks of the body).

    With a status of None, the chunks are the whole answer. A trustme `certificate` makes it HTTPS.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            route = routes.get(self.path.partition("?")[0], lambda _: (404, {}, []))
            status, headers, chunks = route(self)
            with suppress(OSError):
                if status:
                    self.send_response(status)
                    for header in headers.items():
                        self.send_header(*header)
                    self.end_headers()
                for chunk in chunks:
                    self.wfile.write(chunk)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if certificate:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            certificate.configure_cert(context)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http{'s' if certificate else ''}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def whole(data):
    return lambda _: (200, {"Content-Length": len(data)}, [data])


def folder_routes(folder):
    return {f"/{path.name}": whole(path.read_bytes()) for path in folder.iterdir()}


def endless(chunks, content_type="application/octet-stream"):
    """`chunks` makes each request's body."""
    return lambda _: (200, {"Content-Type": content_type}, chunks())
