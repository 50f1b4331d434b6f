"""With this folder on PYTHONPATH, a worker takes the file $SABOTAGE and suffers the fault that it names."""

import os
import sys
import time
from pathlib import Path

_delay = []


def _suffer(agent, fault):
    if fault == "nan":
        for weight in agent.network.parameters():
            weight.data.fill_(float("nan"))
    elif fault == "error":
        raise RuntimeError("cannot read rtsp://admin:hunter2@127.0.0.1/cam?token=hunter2")
    elif fault == "hang":
        time.sleep(3600)
    elif fault == "slow":
        _delay.append(0.25)


def _install(order):
    from ownflow.agent import Agent

    step = Agent.step

    def faulty_step(self, *arguments, **options):
        if order.exists() and (fault := order.read_text()):
            order.unlink()
            _suffer(self, fault)
        time.sleep(sum(_delay))
        return step(self, *arguments, **options)

    Agent.step = faulty_step


if "--multiprocessing-fork" in sys.orig_argv:
    _install(Path(os.environ["SABOTAGE"]))
