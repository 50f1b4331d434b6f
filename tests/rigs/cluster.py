"""A real Ray cluster of several nodes, all on loopback.

with RayCluster(cpus=[0, 1, 1]) as cluster:   # The head node first.
    serve(folder, "demo", ray=cluster.address, env=cluster.env)
"""

import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
from huggingface_hub.constants import HF_HUB_CACHE

from tests.rigs.server import python_path

ROOT = Path(__file__).parents[2]


class RayCluster:
    def __init__(self, cpus):
        self._cpus = cpus

    def __enter__(self):
        """A node dies if its agents take over 15 s to start, which a very busy machine can cause."""
        for _ in range(3):
            with suppress(RuntimeError):
                return self._start()
        return self._start()

    def _start(self):
        self.folder = Path(tempfile.mkdtemp(prefix="ray"))  # Short, since it holds Unix sockets.
        # Even with usage reporting off, a head node asks cloud metadata services which cloud it is on,
        # unless this file is in its home folder.
        (self.folder / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        self.env = {
            "HOME": str(self.folder),
            "HF_HUB_CACHE": HF_HUB_CACHE,
            **python_path(ROOT),
            "RAY_TMPDIR": str(self.folder),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "",  # Or it would report that reporting is off.
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On any system, this keeps every address on loopback.
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(),
            "RAY_raylet_start_wait_time_s": "25",
            "RAY_agent_register_timeout_ms": "180000",
            "RAY_worker_register_timeout_seconds": "180",
            "RAY_enable_metrics_collection": "0",
            "RAY_enable_worker_prestart": "0",
            "RAY_prestart_worker_first_driver": "0",
        }
        log = self.folder / "rig.log"
        with log.open("w") as errors:
            self._process = subprocess.Popen(
                [sys.executable, "-m", "tests.rigs.cluster", json.dumps(self._cpus)],
                env=os.environ | self.env,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
                start_new_session=True,
            )
        try:
            self.address, raylets = self._ask(None)
        except BaseException:
            for path in (log, *self.folder.glob("ray/session_latest/logs/raylet*.err")):
                print(path.read_text()[:3000])
            self.__exit__()
            raise
        self.nodes = [psutil.Process(pid) for pid in raylets]
        return self

    def __exit__(self, *_):
        with suppress(psutil.NoSuchProcess):
            kill_tree(psutil.Process(self._process.pid))
        self._process.communicate()
        shutil.rmtree(self.folder, ignore_errors=True)

    def actors(self):
        """Each living actor's process, and the index of its node."""
        found = {}
        for index, raylet in enumerate(self.nodes):
            with suppress(psutil.Error):
                for child in raylet.children():
                    with suppress(psutil.Error):
                        if "ray::WorkerActor" in "".join(child.cmdline()[:1]):
                            found[child] = index
        return found

    def tables(self):
        """The text of the job and actor tables, from which Ray's dashboard is filled."""
        return self._ask("tables")

    def _ask(self, question):
        if question:
            print(question, file=self._process.stdin, flush=True)
        for line in self._process.stdout:
            if line.startswith("answer "):
                return json.loads(line.removeprefix("answer "))
        raise RuntimeError("the Ray cluster has ended")


def kill_tree(process):
    for each in [process, *process.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            each.kill()


def _main(cpus):
    import ray
    from ray.cluster_utils import Cluster

    cluster = Cluster()
    head = {"include_dashboard": False, "include_log_monitor": False, "no_monitor": True}
    nodes = [cluster.add_node(num_cpus=count, **({} if i else head)) for i, count in enumerate(cpus)]
    raylets = [node.all_processes["raylet"][0].process.pid for node in nodes]
    print("answer", json.dumps([cluster.address, raylets]), flush=True)
    for _ in sys.stdin:
        state = cluster.global_state
        print("answer", json.dumps(repr([state.job_table(), state.actor_table(None)])), flush=True)
    ray.shutdown()


if __name__ == "__main__":
    _main(json.loads(sys.argv[1]))
