"""A field of your own, which is published like the others.

ownflow serve SOURCE --plugin examples/own_field.py

In Python, import this file and read `agent.step(rgb)["speed"]`.
"""

from typing import TYPE_CHECKING

import numpy as np

from ownflow.agent import add_field

if TYPE_CHECKING:  # The server reads this file too, and stays small without PyTorch.
    from ownflow.agent import Fields


@add_field("speed", "heat", unit="0 to 1")
def speed(fields: Fields) -> np.ndarray:
    """How fast each point moves. Ten pixels a step or more is 1."""
    return np.minimum(np.linalg.norm(fields["flow"], axis=-1) / 10, 1)
