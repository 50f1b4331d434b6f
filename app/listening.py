"""The server's socket and certificate, checked before anything starts."""

import errno
import socket
import ssl

from .config import Settings
from .errors import UserError


def listen(settings: Settings) -> socket.socket:
    place = f"{settings.host} port {settings.port}"
    try:
        family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
        listener = socket.create_server((settings.host, settings.port), family=family)
    except (OSError, TypeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise UserError(f"{place} is already in use; choose another with --port") from None
        raise UserError(f"cannot listen on {place}: {getattr(error, 'strerror', error)}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Accepted sockets inherit it.
    return listener


def tls_context(settings: Settings) -> ssl.SSLContext | None:
    if settings.tls_cert is None:
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(settings.tls_cert, settings.tls_key, password="")
    except OSError as error:
        files = " and ".join(str(path) for path in (settings.tls_cert, settings.tls_key) if path)
        expected = "expected a PEM certificate and its unencrypted key"
        cause = expected if isinstance(error, ssl.SSLError) else error.strerror
        raise UserError(f"cannot serve TLS with {files}: {cause}") from None
    return context


def address(listener: socket.socket, *, tls: bool) -> str:
    """Where a browser on this machine finds us."""
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"{'https' if tls else 'http'}://{f'[{host}]' if ':' in host else host}:{port}/"
