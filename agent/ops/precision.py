"""Keeping geometry out of mixed precision."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def full_precision() -> Iterator[None]:
    """Only the networks may run in half precision. It would blur fractions of a pixel and lose small errors."""
    with torch.autocast("cuda", enabled=False), torch.autocast("cpu", enabled=False):
        yield
