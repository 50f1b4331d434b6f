"""Every term of the objective, declared once for the learner, the gauges and the tuning.

`losses/` has their equations, and `training/objective.py` says which data each one is taken on.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .catalogue import NAME

TOTAL = "S"  # Eq. 22's λ_A A + λ_E E + λ_R R, which the gauges show beside the terms.

LossFunction = Callable[[Any, Any], Any]  # From a `Network` and a `Clip` to a tensor with one value.


@dataclass(frozen=True, eq=False)
class Term:
    name: str
    weight: float  # In the sum that a step minimises, unless `Tuning` gives another.
    equation: str
    meaning: str
    function: LossFunction | None = None  # Only of a term that a user added.


TERMS: dict[str, Term] = {}


def _declare(term: Term) -> Term:
    if term.name in (TOTAL, *TERMS):
        raise ValueError(f"there is already a loss term called {term.name!r}")
    TERMS[term.name] = term
    return term


A = _declare(Term("A", 1.0, "5, 8, 10", "How far colours and features are from travelling with their velocity."))
E = _declare(Term("E", 1.0, "20", "The roughness of velocities and features."))
R = _declare(Term("R", 1.0, "21", "The error of the forecast."))
AUGMENTATION = _declare(Term("augmentation", 1.0, "22, extended", "The flow's error under a motion of our choosing."))
INERTIA = _declare(Term("inertia", 1.0, "9", "How far the steadied flow is from the next frame's."))
SEPARATION = _declare(Term("separation", 1.0, "22, extended", "How little a mover's features single it out."))
IDENTITY = _declare(Term("identity", 0.3, "22, extended", "How much a mover looks like other tracks than its own."))
SCALE = _declare(Term("scale", 1.0, "22, extended", "Faded or repeated channels, and a young flow's activations."))
PARTS = _declare(Term("parts", 0.1, "12", "The distance of movers from their parts."))
AFFORDANCE = _declare(Term("affordance", 1.0, "17, 18, 24", "How far `affordance` is from the interactions seen."))
ROLES = _declare(Term("roles", 1.0, "25", "How far `roles` are from those that things had."))
LABELS = _declare(Term("labels", 2.0, "12", "The error of the labels taught by look."))

BUILT_IN = tuple(TERMS.values())
LARGEST_WEIGHT = 1000.0


def add_loss(name: str, weight: float = 1.0) -> Callable[[LossFunction], LossFunction]:
    """Decorates `function(network, clip)`, which every agent of this process then minimises too, in every step."""
    if not (isinstance(name, str) and re.fullmatch(NAME, name)):
        raise ValueError(f"a loss term's name must match {NAME}, got {name!r}")
    check_number(f"the weight of {name}", weight, LARGEST_WEIGHT)

    def add(function: LossFunction) -> LossFunction:
        _declare(Term(name, weight, "", function.__doc__ or "", function))
        return function

    return add


def check_number(name: str, value: object, limit: float) -> None:
    if not (isinstance(value, int | float) and 0 <= value <= limit):
        raise ValueError(f"{name} must be a number from 0 to {limit:g}, got {value!r}")
