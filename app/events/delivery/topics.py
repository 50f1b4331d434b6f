"""A stream's MQTT topics, what is retained on them, and how Home Assistant is told of them."""

import hashlib
import re
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from importlib.metadata import version
from typing import Any
from urllib.parse import quote

import orjson

from ..counts import Counts
from ..event import Event, Kind
from ..settings import EventSettings

_DEVICE_CLASSES = {
    Kind.UNUSUAL: "problem",
    Kind.LEFT: "problem",
    Kind.TAKEN: "problem",
    Kind.BLOCKED: "tamper",
    Kind.SEEN: "occupancy",
    Kind.HANDLED: "moving",
}


def server_status(settings: EventSettings) -> str:
    return f"{settings.mqtt_prefix}/status"


def topic(settings: EventSettings, stream: str, *rest: str) -> str:
    """The characters that MQTT reserves are percent-encoded in names."""
    levels = (re.sub("[%+#/]", lambda match: quote(match[0], safe=""), name) for name in (stream, *rest))
    return "/".join([settings.mqtt_prefix, *levels])


def retained(
    settings: EventSettings, stream: str, online: bool, counts: Counts, lasting: Sequence[Event]
) -> dict[str, bytes]:
    """Each retained topic of a stream, with what it should hold now."""
    kinds = [kind for kind in _DEVICE_CLASSES if kind in settings.mqtt_kinds]
    active = {event.kind for event in lasting if event.stream == stream}
    states: dict[tuple[str, ...], object] = {("status",): "online" if online else "offline"}
    states |= {("active", kind): "ON" if kind in active else "OFF" for kind in kinds}
    states |= {("areas", name): inside for name, inside in counts.areas.items()}
    for name, line in counts.lines.items():
        states |= {("lines", name, "left"): line.left, ("lines", name, "right"): line.right}
    states["counts",] = counts.model_dump_json(exclude={"lines": {"__all__": {"periods"}}})
    configs = _discovery(settings, stream, kinds, counts) if settings.mqtt_discovery else ()
    return dict(configs) | {topic(settings, stream, *path): str(state).encode() for path, state in states.items()}


def _discovery(
    settings: EventSettings, stream: str, kinds: Collection[Kind], counts: Counts
) -> Iterator[tuple[str, bytes]]:
    def entity(component: str, name: str, *path: str, **more: Any) -> tuple[str, bytes]:
        state = topic(settings, stream, *path)
        # Only what is measured depends on the camera. An alert must get through when it is lost.
        measured = [topic(settings, stream, "status")] if "sensor" in component and path != ("status",) else []
        config = {
            "name": name,
            "unique_id": _identifier(state),
            "image_topic" if component == "image" else "state_topic": state,
            "qos": 1,
            "availability": [{"topic": each} for each in (server_status(settings), *measured)],
            "availability_mode": "all",
            "device": {"identifiers": [_identifier(topic(settings, stream))], "name": stream, "model": "ownflow"},
            "origin": {"name": "ownflow", "sw_version": _version()},
        }
        return f"{settings.mqtt_discovery}/{component}/{_identifier(state)}/config", orjson.dumps(config | more)

    payloads = {"payload_on": "online", "payload_off": "offline"}
    yield entity("binary_sensor", "Camera", "status", device_class="connectivity", **payloads)
    if settings.mqtt_kinds:
        yield entity("event", "Event", "alerts", event_types=sorted(settings.mqtt_kinds))
    if settings.pictures and settings.mqtt_pictures:
        yield entity("image", "Snapshot", "snapshot", content_type="image/jpeg")
    for kind in kinds:
        yield entity("binary_sensor", kind.capitalize(), "active", kind, device_class=_DEVICE_CLASSES[kind])
    for name in counts.areas:
        yield entity("sensor", f"In {name}", "areas", name, state_class="measurement")
    for name in counts.lines:
        for side in ("left", "right"):
            yield entity("sensor", f"{name} {side} today", "lines", name, side, state_class="total_increasing")


def _identifier(topic: str) -> str:
    """Of the few characters that discovery allows. The digest keeps names in other scripts apart."""
    return f"{re.sub('[^A-Za-z0-9]+', '_', topic)[:80]}_{hashlib.sha256(topic.encode()).hexdigest()[:8]}"


@cache
def _version() -> str:
    return version("ownflow")
