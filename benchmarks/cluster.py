"""Streams on a Ray cluster on loopback: Ray's cost, the time to recover, and what one server can front.

Ray's own processes share this machine's cores with the learner, which a real cluster would spare it.
"""

import math
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks.harness import Options, Table
from benchmarks.serving import LIVE_FIELDS, median_ms, step_rate, usage, watch
from tests.rigs.cluster import RayCluster, kill_tree
from tests.rigs.server import Server

PARTS = ("cost", "recovery", "fronting")


def speed(server: Server, seconds: float) -> dict[str, float]:
    server.wait_running("demo", frames=10, timeout=180)
    figures = {"steps/s": step_rate(server, "demo", partial(time.sleep, seconds))}
    with server.socket(f"demo/ws?fields={LIVE_FIELDS}") as client:
        figures["steps/s with a client"] = step_rate(server, "demo", partial(watch, client, seconds))
    return figures | {"REST ms": median_ms(partial(server.call, "GET", "demo/fields/flow"), 25, pause=0.04)}


def recovery(server: Server, cluster: RayCluster) -> None:
    table = Table("From the kill to the next frame", 1)
    for victim in ("actor", "node"):
        restarts = server.wait_running("demo")["restarts"]
        ((actor, node),) = cluster.actors().items()
        began = time.monotonic()
        kill_tree(actor if victim == "actor" else cluster.nodes[node])
        server.wait_for("demo", lambda s, n=restarts: s["restarts"] > n and s["state"] == "running", timeout=180)
        table.add(victim, {"seconds": time.monotonic() - began})


def fronting(folder: Path, counts: list[int], seconds: float) -> None:
    table = Table("The server, with light workers that report and save as real ones do", 2)
    with RayCluster(cpus=[0, 1, 1]) as cluster:
        command = [sys.executable, "-m", "benchmarks.light_server"]
        settings = {
            "ray": cluster.address,
            "cpu_share": 0.001,
            "max_streams": max(counts),
            "sources": "s0=browser",
        }
        with Server(folder, command=command, env=cluster.env, **settings) as server:
            process, running = server.processes()[0], 1
            for count in sorted(counts):
                for number in range(running, count):
                    server.add(f"s{number}", "browser")
                    server.wait_running(f"s{number}", frames=0)
                running = count
                server.wait_running("s0")
                cpu, began = sum(process.cpu_times()[:2]), time.monotonic()
                time.sleep(seconds)
                cores = (sum(process.cpu_times()[:2]) - cpu) / (time.monotonic() - began)
                figures = {
                    "cores": cores,
                    "MB": usage([process])["MB"],
                    "one status ms": median_ms(partial(server.status, "s0"), 20),
                    "all statuses ms": median_ms(partial(server.call, "GET", ""), 20),
                    "streams to fill a core": count / cores,
                }
                table.add(f"{count} streams", figures)
    table = Table("An estimate from the last row, with each server at half a core", 1)
    for cameras in (10, 100, 1000):
        servers = math.ceil(2 * cameras / figures["streams to fill a core"])
        table.add(f"{cameras} cameras", {"servers": servers})


def main() -> None:
    options = Options(__doc__)
    options.subset("--parts", PARTS)
    options.count("--seconds", 10, "of each measurement", least=1)
    options.add_argument("--threads", type=int, default=2, help="of the learner, on Ray and off it")
    options.add_argument("--size", help="a working size other than the default")
    options.add_argument("--streams", type=int, nargs="+", default=[10, 25, 50], help="numbers of light workers")
    given = options.parse_args()
    settings = {"size": given.size, "threads": given.threads, "device": given.device}

    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        if "cost" in given.parts:
            with Server(folder / "local", "demo", **settings) as server:
                local = speed(server, given.seconds)
        if {"cost", "recovery"} & set(given.parts):
            with (
                RayCluster(cpus=[0, 1, 1]) as cluster,
                Server(folder / "ray", "demo", ray=cluster.address, env=cluster.env, **settings) as server,
            ):
                if "cost" in given.parts:
                    remote, table = speed(server, given.seconds), Table("The demo, locally and on Ray", 2)
                    table.add("local worker", local)
                    table.add("Ray actor", remote)
                    table.add("ratio", {key: remote[key] / local[key] for key in local})
                if "recovery" in given.parts:
                    recovery(server, cluster)
        if "fronting" in given.parts:
            fronting(folder / "light", given.streams, 2 * given.seconds)


if __name__ == "__main__":
    main()
