"""`ownflow serve --ray` with workers that cost almost nothing, but report and save as real ones do."""

import itertools
import threading
import time
from collections.abc import Callable

import numpy as np

from ownflow.agent import Checkpoint
from ownflow.app.config import load_settings
from ownflow.app.serve import serve
from ownflow.app.worker.cluster import join
from ownflow.app.worker.messages import AgentStatus, Message, Reply, Report, Request, Snapshot, State
from ownflow.app.worker.worker import REPORT_SECONDS

WEIGHTS = 550_000


def light_worker(receive: Callable[[], Request], send: Callable[[Message], None]) -> None:
    def report() -> None:
        gauges = {f"gauge{n}": 0.5 for n in range(10)}
        for steps in itertools.count(1):
            agent_status = AgentStatus(steps, gauges, gauges, {"learning_rate": 0})
            send(Report(State.RUNNING, seq=steps, device="cpu", agent_status=agent_status))
            time.sleep(REPORT_SECONDS)

    threading.Thread(target=report, daemon=True).start()
    weights = {"w": np.ones(WEIGHTS, np.float32)}
    while True:
        request = receive()
        answer = Checkpoint({}, weights) if isinstance(request.command, Snapshot) else None
        if request.number is not None:
            send(Reply(request.number, answer))


if __name__ == "__main__":
    serve(load_settings({}, None), lambda given: join(str(given.ray), given.cpu_share, 0, light_worker))
