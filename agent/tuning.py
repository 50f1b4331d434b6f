"""The settings that may change while an agent runs."""

import math
from dataclasses import dataclass
from typing import Literal, get_args

Transport = Literal["eq16", "eq15"]

_LIMITS = {"learning_rate": 0.1, "lambda_a": 1000.0, "lambda_e": 1000.0, "lambda_r": 1000.0}


@dataclass(frozen=True)
class Tuning:
    """The step size, the weights in S = λ_A A + λ_E E + λ_R R, and the law that carries `interaction`."""

    learning_rate: float = 1e-3
    lambda_a: float = 1.0
    lambda_e: float = 1.0
    lambda_r: float = 1.0
    transport: Transport = "eq16"

    def __post_init__(self) -> None:
        for name, limit in _LIMITS.items():
            value = getattr(self, name)
            if not (isinstance(value, int | float) and math.isfinite(value) and 0 <= value <= limit):
                raise ValueError(f"{name} must be a number from 0 to {limit:g}, got {value!r}")
        if self.transport not in get_args(Transport):
            raise ValueError(f"transport must be one of {get_args(Transport)}, got {self.transport!r}")
