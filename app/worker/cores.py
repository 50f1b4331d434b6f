"""A worker's share of the machine's cores."""

import threading

import cv2
import torch

from .messages import Controls

_MOST = 8  # The step's operations are too small to gain from more.

# PyTorch counts physical cores and obeys OMP_NUM_THREADS. OpenCV knows a container's CPU quota.
_CORES = min(torch.get_num_threads(), cv2.getNumberOfCPUs())

_this_thread = threading.local()


def take_share(controls: Controls) -> int:
    """For the learner's thread."""
    threads = controls.threads or max(1, min(_CORES // controls.sharers, _MOST))
    if threads != torch.get_num_threads():
        torch.set_num_threads(threads)
    return threads


def keep_to_one() -> None:
    """For any other thread that computes fields, which would otherwise start a second team of threads."""
    if not hasattr(_this_thread, "alone"):
        torch.set_num_threads(1)
        _this_thread.alone = torch.get_num_threads()  # The first read fixes this thread's own count.
