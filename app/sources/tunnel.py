"""A checked TLS connection, offered to FFmpeg as a plain one on loopback."""

import selectors
import socket
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_CHUNK = 1 << 16  # More than a TLS record, so that no decrypted byte is left where the selector cannot see it.


@contextmanager
def tunnel(camera: ssl.SSLSocket) -> Iterator[int]:
    """The port, which takes one connection."""
    with camera, socket.create_server(("127.0.0.1", 0)) as door:
        port, (bell, alarm) = door.getsockname()[1], socket.socketpair()
        thread = threading.Thread(target=_carry, args=(door, camera, alarm), name="tunnel", daemon=True)
        with alarm:
            with bell:
                thread.start()
                yield port
            thread.join()


def _carry(door: socket.socket, camera: ssl.SSLSocket, alarm: socket.socket) -> None:
    with suppress(OSError), selectors.DefaultSelector() as selector:
        selector.register(alarm, selectors.EVENT_READ)
        selector.register(door, selectors.EVENT_READ)
        if any(key.fileobj is alarm for key, _ in selector.select()):
            return
        selector.unregister(door)
        with door:
            local = door.accept()[0]
        with local:
            local.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            camera.setblocking(False)
            selector.register(local, selectors.EVENT_READ, (local, camera))
            selector.register(camera, selectors.EVENT_READ, (camera, local))
            while all(key.data and _pass(*key.data) for key, _ in selector.select()):
                pass


def _pass(source: socket.socket, sink: socket.socket) -> bool:
    try:
        data = source.recv(_CHUNK)
    except ssl.SSLWantReadError:  # Part of a record, or one that is not data.
        return True
    sink.sendall(data)
    return bool(data)
