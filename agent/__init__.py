"""The learner. Names that need PyTorch load on first use, so that a server or `--help` never waits for it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .catalogue import CATALOGUE, FieldSpec
from .checkpoint import Checkpoint, CheckpointError
from .tuning import Tuning

if TYPE_CHECKING:
    from .agent import Agent
    from .cost import ceilings, step_cost
    from .fields import Fields
    from .runtime.devices import pick_device

__all__ = [
    "CATALOGUE",
    "Agent",
    "Checkpoint",
    "CheckpointError",
    "FieldSpec",
    "Fields",
    "Tuning",
    "ceilings",
    "pick_device",
    "step_cost",
]

_HOMES = {
    "Agent": ".agent",
    "Fields": ".fields",
    "pick_device": ".runtime.devices",
    "ceilings": ".cost",
    "step_cost": ".cost",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)
