"""A loss term of your own: `features` should not change when the picture gets darker.

ownflow serve SOURCE --plugin examples/own_loss.py

In Python, import this file before you step an agent. The term shows in the gauges as `exposure`.
"""

from typing import TYPE_CHECKING

from ownflow.agent import add_loss

if TYPE_CHECKING:  # The server reads this file too, and stays small without PyTorch.
    from torch import Tensor

    from ownflow.agent import Clip, Network


@add_loss("exposure", weight=0.5)
def exposure(network: Network, clip: Clip) -> Tensor:
    bright, dark = (network.appearance(clip.now * gain) for gain in (1, 0.5))
    return (bright.detach() - dark).square().sum(1).mean()
