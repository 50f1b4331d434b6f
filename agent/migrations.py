"""Bringing what earlier releases stored up to today's format.

Each migration knows old content by looking at it, and leaves anything else alone. A format number would not do: a state
folder puts a checkpoint together from files of different ages, and one agent's labels can join another's weights.
To change what is stored, raise `checkpoint.FORMAT` and add a function to `_MIGRATIONS`.
"""

from dataclasses import replace

import numpy as np

from .checkpoint import LARGEST_COUNT, Checkpoint, CheckpointError

_STUCK = 2**24  # Where a float32 stops counting.
_START_MATURITY = 4_000_000  # Of the start weights that came with format 1.
_GENERAL = 152  # The trunk's channels in format 2.
_HINTS = 3 + _GENERAL


def migrate(checkpoint: Checkpoint) -> Checkpoint:
    for migration in _MIGRATIONS:
        checkpoint = migration(checkpoint)
    return checkpoint


def _integer_counters(checkpoint: Checkpoint) -> Checkpoint:
    """Format 1 counted in float32. A counter that had stuck is worked out again from `steps`."""
    weights, optimiser = dict(checkpoint.weights), dict(checkpoint.optimiser)
    stuck = set()
    for arrays, name in ((weights, "maturity"), (optimiser, "count"), (optimiser, "skipped")):
        if name in arrays and arrays[name].dtype == np.float32 and arrays[name].shape == ():
            if not 0 <= arrays[name] <= LARGEST_COUNT:
                raise CheckpointError(f"the checkpoint's {name} is {arrays[name]}, which no learning produces")
            stuck |= {name} if arrays[name] == _STUCK else set()
            arrays[name] = arrays[name].astype(np.int64)
    if "count" in stuck:
        optimiser["count"] = np.array(max(checkpoint.steps, _STUCK), np.int64)
    if "maturity" in stuck and optimiser:
        # Whether it began from random weights is no longer known. The start weights' tighter tether is the safe guess.
        weights["maturity"] = np.array(max(_START_MATURITY + int(optimiser["count"]), _STUCK), np.int64)
    return replace(checkpoint, weights=weights, optimiser=optimiser)


def _sizes_of_views(checkpoint: Checkpoint) -> Checkpoint:
    """Format 1 did not note the size of the frame that a view shows. Zeros say that it is not known."""
    unknown = {"size": np.zeros(2, np.int32)}
    records = {
        key: {**unknown, **record} if "known" in record else record for key, record in checkpoint.records.items()
    }
    return replace(checkpoint, records=records)


def _general_features(checkpoint: Checkpoint) -> Checkpoint:
    """Format 1 had no trunk. The weights on its features start at zero, so every field and label is as it was."""
    network, rows = checkpoint.meta.get("network"), checkpoint.weights.get("read_out.0")
    if not isinstance(network, dict) or "general" in network or "features" not in network or rows is None:
        return checkpoint

    def widened(rows: np.ndarray) -> np.ndarray:
        return np.pad(rows, ((0, 0), (0, _GENERAL)))

    blend, optimiser = np.zeros((network["features"], _GENERAL), np.float32), dict(checkpoint.optimiser)
    for name, flat in optimiser.items():
        if flat.ndim:  # The read-out came last in these, and the new weights follow it.
            others, own = np.split(flat, [-rows.size])
            optimiser[name] = np.concatenate([others, widened(own.reshape(rows.shape)).ravel(), blend.ravel()])
    pretrained = int(checkpoint.weights["maturity"]) - checkpoint.steps > _START_MATURITY / 2
    meta = {**checkpoint.meta, "network": network | {"general": _GENERAL}, "pretrained": pretrained}
    weights = {**checkpoint.weights, "read_out.0": widened(rows), "blend.weight": blend}
    return replace(checkpoint, meta=meta, weights=weights, optimiser=optimiser)


def _hints(checkpoint: Checkpoint) -> Checkpoint:
    """Format 1 read `affordance` and `roles` from `features` alone, and only on `parts`. They start so here."""
    network, weights = checkpoint.meta.get("network"), dict(checkpoint.weights)
    if not isinstance(network, dict) or "hints" in network or "meanings.agency" not in weights:
        return checkpoint
    del weights["meanings.agency"]
    weights |= {"hints.weight": np.zeros((network["features"], _HINTS), np.float32), "hints.gate": np.ones((), "f4")}
    weights["meanings.head.weight"], weights["meanings.head.bias"] = head, bias = [
        weights[f"meanings.head.{name}"].copy() for name in ("weight", "bias")
    ]
    head[0], bias[0] = 0, 0  # The background's affordance has become what all parts have in common.
    bias[1:] += 1  # Against the lower odds that an untaught head now starts from.
    added = np.zeros(weights["hints.weight"].size + 1, np.float32)
    optimiser = {
        name: np.concatenate([x, added]) if name in ("mean", "square", "anchor") else x
        for name, x in checkpoint.optimiser.items()
    }
    meta = {**checkpoint.meta, "network": network | {"hints": _HINTS}}
    return replace(checkpoint, meta=meta, weights=weights, optimiser=optimiser)


_MIGRATIONS = (_integer_counters, _sizes_of_views, _general_features, _hints)
