"""With this folder on PYTHONPATH, a worker suffers the fault that is named in the file $SABOTAGE, once."""

import os
import sys
import time
from pathlib import Path


def _suffer(fault):
    import gc

    import torch

    if fault == "nan":
        for thing in gc.get_objects():
            if type(thing) is torch.nn.Parameter:
                thing.data.fill_(float("nan"))
    elif fault == "oom":
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")
    elif fault == "error":
        raise RuntimeError("cannot read rtsp://admin:hunter2@127.0.0.1/cam?token=hunter2")
    elif fault == "hang":
        time.sleep(3600)


def _install(order):
    from ownflow.agent import Agent

    step = Agent.step

    def faulty_step(self, *arguments, **options):
        if order.exists() and (fault := order.read_text()):
            order.unlink()
            _suffer(fault)
        return step(self, *arguments, **options)

    Agent.step = faulty_step


if "--multiprocessing-fork" in sys.orig_argv:
    _install(Path(os.environ["SABOTAGE"]))
