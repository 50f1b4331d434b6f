"""The settings that may change while an agent runs."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self, get_args

from .terms import LARGEST_WEIGHT, TERMS, A, E, R, Term, check_number

Transport = Literal["eq16", "eq15"]

_LAMBDAS = {A.name: "lambda_a", E.name: "lambda_e", R.name: "lambda_r"}
_LARGEST_RATE = 0.1


@dataclass(frozen=True)
class Tuning:
    """The step size, the weights in S = λ_A A + λ_E E + λ_R R, and the law that carries `interaction`.

    `weights` names any other loss term that is not to have its declared weight.
    """

    learning_rate: float = 1e-3
    lambda_a: float = A.weight
    lambda_e: float = E.weight
    lambda_r: float = R.weight
    transport: Transport = "eq16"
    weights: Mapping[str, float] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        check_number("learning_rate", self.learning_rate, _LARGEST_RATE)
        for name in _LAMBDAS.values():
            check_number(name, getattr(self, name), LARGEST_WEIGHT)
        if self.transport not in get_args(Transport):
            raise ValueError(f"transport must be one of {get_args(Transport)}, got {self.transport!r}")
        object.__setattr__(self, "weights", _checked_names(self.weights))
        for name, weight in self.weights.items():
            check_number(f"the weight of {name}", weight, LARGEST_WEIGHT)

    def weight(self, term: Term) -> float:
        if term.name in _LAMBDAS:
            return getattr(self, _LAMBDAS[term.name])
        return self.weights.get(term.name, term.weight)

    def updated(self, changes: Mapping[str, Any]) -> Self:
        """A copy with these changes. Their `weights` join the present ones, and None restores a declared weight."""
        merged = {**self.weights, **_checked_names(changes.get("weights", {}))}
        weights = {name: weight for name, weight in merged.items() if weight is not None}
        return replace(self, **{**changes, "weights": weights})

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> Self:
        """The inverse of `dataclasses.asdict`, less the weights of terms that this process has not added."""
        weights = {name: weight for name, weight in dict(stored.get("weights", {})).items() if name in TERMS}
        return cls(**{**stored, "weights": weights})


def _checked_names(weights: Mapping[str, float]) -> dict[str, float]:
    if not isinstance(weights, Mapping):
        raise ValueError(f"weights must map names of loss terms to numbers, got {weights!r:.100}")
    for name in weights:
        if name in _LAMBDAS:
            raise ValueError(f"the weight of {name} is {_LAMBDAS[name]}, not one of weights")
        if name not in TERMS:
            raise ValueError(f"no loss term is called {name!r:.100}; there are {', '.join(TERMS)}")
    return dict(weights)
