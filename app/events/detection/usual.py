"""When one event is the like of another that was marked as usual."""

from collections.abc import Iterable
from typing import Any

from ..event import Box, Detection, Kind, area, shared_area

_SAME_PLACE = 0.3  # Intersection over union.


def is_usual(event: Detection, usual: Iterable[Detection]) -> bool:
    return any(_alike(event, example) for example in usual)


def signatures(usual: Iterable[Detection]) -> list[Any]:
    """The like of an `unusual` event is for the agent to tell, by these."""
    return [signature for example in usual for signature in example.signatures.values()]


def _alike(event: Detection, example: Detection) -> bool:
    if event.kind is Kind.UNUSUAL or _traits(event) != _traits(example):
        return False
    by_place = event.kind in (Kind.LEFT, Kind.TAKEN) or (event.kind is Kind.HANDLED and not event.label)
    return not by_place or _overlap(event.place, example.place) >= _SAME_PLACE


def _traits(event: Detection) -> tuple[str | None, ...]:
    return event.kind, (event.label or "").casefold(), event.zone, event.direction, event.reason


def _overlap(a: Box | None, b: Box | None) -> float:
    assert a and b
    shared = shared_area(a, b)
    return shared and shared / (area(a) + area(b) - shared)
