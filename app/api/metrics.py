"""Prometheus metrics, read from the streams' statuses at each scrape."""

from collections.abc import Callable, Iterator

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from ..streams.status import Status
from ..worker.messages import State
from .common import Streams

router = APIRouter(tags=["service"])

Table = dict[str, tuple[str, Callable[[Status], float | None]]]

_COUNTERS: Table = {
    "frames": ("Frames processed", lambda s: s.seq),
    "steps": ("Frames learned from, over the stream's whole life", lambda s: s.steps),
    "dropped_frames": ("Frames that the learner had no time for", lambda s: s.dropped),
    "restarts": ("Times that the worker was started again", lambda s: s.restarts),
    "saves": ("Checkpoints written", lambda s: s.saves),
    "failed_saves": ("Checkpoints that could not be written", lambda s: s.failed_saves),
}
_GAUGES: Table = {
    "source_rate_hertz": ("Frames a second from the source", lambda s: s.source_rate),
    "learner_rate_hertz": ("Frames a second through the learner", lambda s: s.learner_rate),
    "latency_seconds": ("From a frame's arrival to its result", lambda s: s.latency_ms / 1000),
    "learning": ("1 while learning, 0 while frozen", lambda s: s.learning),
    "resting": ("1 while the scene is still and most frames are left out", lambda s: s.resting),
    "clients": ("WebSocket subscribers", lambda s: s.clients),
    "threads": ("The learner's share of the cores", lambda s: s.threads),
}
_GROUPS: dict[str, tuple[str, str, Callable[[Status], dict[str, float]]]] = {
    "state": ("1 for the present state", "state", lambda s: {each.value: s.state is each for each in State}),
    "loss": ("Each term of the objective", "term", lambda s: s.losses),
    "health": ("The learner's health gauges", "gauge", lambda s: s.health),
}


class _Statuses(Collector):
    def __init__(self, statuses: list[Status]) -> None:
        self._statuses = statuses

    def collect(self) -> Iterator[Metric]:
        family: CounterMetricFamily | GaugeMetricFamily
        for kind, table in ((CounterMetricFamily, _COUNTERS), (GaugeMetricFamily, _GAUGES)):
            for name, (meaning, read) in table.items():
                family = kind(f"ownflow_{name}", meaning, labels=["stream"])
                for status in self._statuses:
                    if (value := read(status)) is not None:
                        family.add_metric([status.name], value)
                yield family
        for name, (meaning, label, read_group) in _GROUPS.items():
            family = GaugeMetricFamily(f"ownflow_{name}", meaning, labels=["stream", label])
            for status in self._statuses:
                for key, value in read_group(status).items():
                    family.add_metric([status.name, key], value)
            yield family


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
async def metrics(streams: Streams) -> Response:
    collectors = CollectorRegistry()
    collectors.register(_Statuses([stream.status() for stream in streams]))
    ProcessCollector(registry=collectors)
    return Response(generate_latest(collectors), media_type=CONTENT_TYPE_LATEST)


@router.get("/healthz")
async def liveness() -> dict[str, str]:
    """Answers while the server runs, whatever its cameras do. Needs no token."""
    return {"status": "ok"}
