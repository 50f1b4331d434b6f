"""The learner. Names that need PyTorch load on first use, so that a server or `--help` never waits for it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .catalogue import CATALOGUE, FieldSpec, add_field
from .checkpoint import Checkpoint, CheckpointError
from .errors import CaptureFailed
from .frames import hidden, region_slices
from .plugins import load_plugins
from .terms import TERMS, Term, add_loss
from .tuning import Tuning

if TYPE_CHECKING:
    from .agent import Agent
    from .cost import ceilings, step_cost
    from .fields import Fields
    from .models.network import Network
    from .replay.crops import Clip
    from .runtime.devices import pick_device

__all__ = [
    "CATALOGUE",
    "TERMS",
    "Agent",
    "CaptureFailed",
    "Checkpoint",
    "CheckpointError",
    "Clip",
    "FieldSpec",
    "Fields",
    "Network",
    "Term",
    "Tuning",
    "add_field",
    "add_loss",
    "ceilings",
    "hidden",
    "load_plugins",
    "pick_device",
    "region_slices",
    "step_cost",
]

_HOMES = {
    "Network": ".models.network",
    "Clip": ".replay.crops",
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
