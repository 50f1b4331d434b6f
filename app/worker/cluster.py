"""Joining a Ray cluster. Ray itself is imported only here, and only when asked for."""

import importlib.util
import logging
import os
import socket
from functools import partial
from urllib.parse import urlsplit

from ..errors import UserError
from .actor import Run, run_worker
from .link import LinkFactory

_KNOCK_SECONDS = 3.0
_SETTINGS_FRAME = 4  # The type of the HTTP/2 frame with which any gRPC server opens.
_GREETING = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + bytes([0, 0, 0, _SETTINGS_FRAME, 0, 0, 0, 0, 0])
_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # By default Ray tries a wrong address for many minutes, and waits one for this machine to become a node.
    "RAY_NUM_REDIS_GET_RETRIES": "1",
    "RAY_py_gcs_connect_timeout_s": "5",
    "RAY_gcs_server_request_timeout_seconds": "10",
}


def join(address: str, cpu_share: float, gpu_share: float, run: Run = run_worker) -> LinkFactory:
    if not all(map(importlib.util.find_spec, ("ray", "setproctitle"))):
        raise UserError("--ray needs Ray: install ownflow with its 'ray' extra, as in pip install '.[ray]'")
    if address != "auto":
        _knock(address)
    for name, value in _SETTINGS.items():
        os.environ.setdefault(name, value)
    import ray
    from setproctitle import setproctitle

    from .ray_link import RayLink

    setproctitle("ownflow serve")  # Ray publishes our command line, and a camera's password may be in it.
    try:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (ConnectionError, RuntimeError, ray.exceptions.RayError) as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        needs = "This machine must be one of its nodes, with the same Ray, Python and Ray token"
        raise UserError(f"cannot join the Ray cluster at {address}: {cause}. {needs}") from None
    return partial(RayLink, cpu_share=cpu_share, gpu_share=gpu_share, run=run)


def _knock(address: str) -> None:
    try:
        place = urlsplit(f"//{address}")
        if not (place.hostname and place.port) or place.path:
            raise ValueError
    except ValueError:
        raise UserError("--ray must be 'auto' or the head node's HOST:PORT, such as 10.0.0.5:6379") from None
    try:
        connection = socket.create_connection((place.hostname, place.port), _KNOCK_SECONDS)
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or "no answer"
        raise UserError(f"cannot reach Ray at {address} ({cause}); start it with 'ray start --head'") from None
    with connection:
        if os.environ.get("RAY_USE_TLS", "").lower() not in ("1", "true") and not _speaks_grpc(connection):
            raise UserError(f"what listens at {address} is not Ray's head node, whose port is usually 6379")


def _speaks_grpc(connection: socket.socket) -> bool:
    try:
        connection.sendall(_GREETING)
        with connection.makefile("rb") as answer:
            return answer.read(4)[3:] == bytes([_SETTINGS_FRAME])
    except OSError:
        return False
