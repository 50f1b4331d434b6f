"""The server's log: one line for each thing that happened, on standard error, with no secret."""

import logging

from .sources import scrub


class _Scrubbing(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return scrub(super().format(record))


def set_up_logs(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Scrubbing("%(asctime)s %(levelname)-7s %(message)s", "%Y-%m-%d %H:%M:%S"))
    # Libraries stay at warnings: below that, uvicorn and websockets print query strings and headers.
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("ownflow").setLevel(level.upper())
