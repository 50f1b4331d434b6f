"""Deciding which thing a layer is: knowing a lost one again, and undoing a mix-up between two that met."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from .layer import Habit, Layer

_MARGIN = 0.7  # By which the cost must fall for two layers to trade ids.


def recognise(new: Sequence[Layer], lost: Sequence[Layer], seconds: float) -> list[tuple[Layer, Layer]]:
    """Pairs of a new layer and the lost one that it is."""
    if not new or not lost:
        return []
    costs = np.array([[_cost(layer, other, seconds) for other in lost] for layer in new])
    pairs = zip(*linear_sum_assignment(costs.clip(max=3)), strict=True)
    return [(new[row], lost[column]) for row, column in pairs if costs[row, column] < 3]


def _cost(new: Layer, lost: Layer, seconds: float) -> float:
    reach = 0.7 * lost.size + (0.5 * abs(lost.velocity) + 0.2 * lost.size) * min(lost.unseen + seconds, 2)
    distance = abs(new.extent.centre - lost.extent.centre) / reach
    colour = np.abs(new.colours - lost.colours).sum(1).mean() / 40
    turn = abs(new.velocity - lost.velocity) / (abs(new.velocity) + abs(lost.velocity) + 0.3 * lost.size)
    return float(distance + colour + 0.6 * abs(np.log(new.mass / lost.mass)) + turn / (0.6 + lost.unseen))


def untangle(layers: Sequence[Layer], seconds: float) -> None:
    """Neighbours trade ids when each looks and moves more as the other used to. It is called every `seconds`."""
    known = {
        layer: layer.now
        for layer in layers
        if layer.id and layer.rivals and layer.area > 0.5 * layer.mass and not layer.held
    }
    for layer, now in known.items():
        for other in layer.rivals:
            if other not in known or layer.habit is None or other.age > layer.age:
                continue
            theirs = _unlike(known[other], layer.habit)
            gain = _unlike(now, layer.habit) - theirs
            if other.habit:
                gain = (gain + _unlike(known[other], other.habit) - _unlike(now, other.habit)) / 1.5
            if gain > _MARGIN and theirs < 1.6:
                layer.trade(other)
    for layer in layers:
        if layer.id and layer.mature and layer.age > 0.5 and layer.area > 0.7 * layer.mass and not layer.crowded:
            layer.get_used(seconds)


def _unlike(now: Habit, usual: Habit) -> float:
    colour = np.abs(now.colours - usual.colours).sum(1).mean() / 40
    turn = abs(now.velocity - usual.velocity) / (abs(now.velocity) + abs(usual.velocity) + 0.3 * usual.height)
    return float(colour + 2.5 * abs(np.log(now.height / usual.height)) + 1.5 * turn)
