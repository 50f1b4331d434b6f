"""Between a live learner and a `Checkpoint`. Nothing from outside is used before it has been checked."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .checkpoint import LARGEST_COUNT, Arrays, Checkpoint, CheckpointError, is_finite
from .models.network import CONFIGURATION, MAX_LABELS, Network
from .replay import crops, views
from .replay.buffer import ReplayBuffer
from .teaching.teacher import Teacher
from .training.learner import Learner
from .usual import Usual

# What is usual here goes with the optimiser's state: it changes at every step, and is not for sharing.
_USUAL = "usual."
_LARGEST_WEIGHT = 1e4
_LARGEST_GRID = 40_000  # Cells: a frame 8 cells high may be this long and thin.


def _buffers(learner: Learner, teacher: Teacher) -> tuple[ReplayBuffer, ...]:
    return learner.experience.crops, learner.experience.views, learner.experience.handlings, teacher.labelled_views


def _copies(tensors: Mapping[str, Tensor]) -> dict[str, np.ndarray]:
    return {name: tensor.detach().cpu().numpy().copy() for name, tensor in tensors.items()}


def capture(
    network: Network, learner: Learner, teacher: Teacher, usual: Usual, meta: dict[str, Any], given: dict[str, Any]
) -> Checkpoint:
    buffers = _buffers(learner, teacher)
    records = teacher.samples | {key: record for buffer in buffers for key, record in buffer.lasting.items()}
    records = {key: {name: x for name, x in record.items() if name != "general"} for key, record in records.items()}
    meta = meta | {
        "network": CONFIGURATION,
        "steps": learner.steps,
        "offered": {m.kind: m.offered for m in buffers},
    }
    return Checkpoint(
        meta,
        _copies(network.state_dict()),
        _copies(learner.optimiser.state) | {_USUAL + name: array for name, array in usual.state().items()},
        given | teacher.describe(),
        records,
    )


def load_weights(network: Network, checkpoint: Checkpoint) -> None:
    if (stored := checkpoint.meta.get("network")) != CONFIGURATION:
        raise CheckpointError(f"the checkpoint is of another network: expected {CONFIGURATION}, got {stored!r:.400}")
    _fill("weights", network.state_dict(), checkpoint.weights)
    if max(np.abs(array).max() for name, array in checkpoint.weights.items() if name != "maturity") > _LARGEST_WEIGHT:
        raise CheckpointError(f"the checkpoint has weights beyond ±{_LARGEST_WEIGHT:g}, which no learning produces")


def load_experience(learner: Learner, teacher: Teacher, usual: Usual, checkpoint: Checkpoint) -> list[str]:
    """Everything but the weights. A checkpoint of weights alone leaves the optimiser and the buffers new.

    A damaged or missing record costs only itself, and its click if it has one. Returns a notice of each such loss.
    """
    if habits := {k.removeprefix(_USUAL): x for k, x in checkpoint.optimiser.items() if k.startswith(_USUAL)}:
        usual.restore(habits)
    if moments := {k: x for k, x in checkpoint.optimiser.items() if not k.startswith(_USUAL)}:
        _fill("optimiser", learner.optimiser.state, moments)
        if checkpoint.optimiser["square"].min() < 0:
            raise CheckpointError("the checkpoint's optimiser state is negative where it cannot be")
    kinds: dict[str, dict[str, Arrays]] = {}
    faults = []
    for key, record in checkpoint.records.items():
        kind = key.partition("-")[0]
        try:
            _check_arrays(key, record, crops.LAYOUT if kind == "glimpse" else _view_layout(key, record))
        except CheckpointError as error:
            faults.append(error)
        else:
            kinds.setdefault(kind, {})[key] = record
    learner.steps = checkpoint.steps
    for buffer in _buffers(learner, teacher):
        records = kinds.get(buffer.kind, {})
        buffer.restore(sorted(records.items()), int(checkpoint.meta["offered"][buffer.kind]) if records else 0)
    notices = [f"Remembered pictures were damaged, and {len(faults)} left out: {faults[0]!s:.200}."] if faults else []
    return notices + teacher.restore(checkpoint.given, kinds.get("lesson", {}))


@torch.no_grad()
def _fill(section: str, targets: Mapping[str, Tensor], arrays: Arrays) -> None:
    layout = {name: (str(x.dtype).removeprefix("torch."), tuple(x.shape)) for name, x in targets.items()}
    _check_arrays(section, arrays, layout)
    for name, target in targets.items():
        if not (target.is_floating_point() or 0 <= arrays[name] <= LARGEST_COUNT):
            raise CheckpointError(f"the checkpoint's {name} is {arrays[name]}, which no learning produces")
        target.copy_(torch.tensor(arrays[name]))


def _view_layout(key: str, record: Arrays) -> dict[str, tuple[str, tuple[int, ...]]]:
    if "known" not in record or record["known"].ndim != 3:
        raise CheckpointError(f"{key} has no grid")
    _, rows, columns = record["known"].shape
    names = np.abs(record.get("names", np.zeros(0)).astype(float))
    if min(rows, columns) < 8 or rows * columns > _LARGEST_GRID or names.max(initial=0) > MAX_LABELS:
        raise CheckpointError(f"{key} has an impossible size or label")
    return views.layout(rows, columns)


def _check_arrays(where: str, arrays: Arrays, layout: Mapping[str, tuple[str, tuple[int, ...]]]) -> None:
    for name in sorted(arrays.keys() | layout.keys()):
        found = (arrays[name].dtype.name, arrays[name].shape) if name in arrays else None
        if found != layout.get(name):
            raise CheckpointError(f"{where}/{name} does not fit: expected {layout.get(name)}, got {found}")
        if not is_finite(arrays[name]):
            raise CheckpointError(f"{where}/{name} holds values that are not finite")
