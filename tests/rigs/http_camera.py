"""An HTTP camera on loopback, whose every path is a function of the test's own."""

import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def http_camera(routes):
    """Yields the base URL. A route takes the request, and returns (status, headers, chunks of the body)."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            route = routes.get(self.path.partition("?")[0], lambda _: (404, {}, []))
            status, headers, chunks = route(self)
            with suppress(ConnectionError):
                self.send_response(status)
                for header in headers.items():
                    self.send_header(*header)
                self.end_headers()
                for chunk in chunks:
                    self.wfile.write(chunk)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def whole(data):
    return lambda _: (200, {"Content-Length": len(data)}, [data])


def endless(chunks, content_type="application/octet-stream"):
    """`chunks` makes each request's body."""
    return lambda _: (200, {"Content-Type": content_type}, chunks())
