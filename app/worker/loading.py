"""Making the agent that a `Load` asks for."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from huggingface_hub import constants as hub

from ownflow.agent import Agent, Checkpoint, CheckpointError
from ownflow.agent.migrations import migrate
from ownflow.agent.pretrained import TRUNK, Folder, ModelMissing, locate

from ..errors import UserError
from .messages import Load

_TRIAL_FIELDS = ("flow", "features", "affordance", "surprise")


def fetch_trunk(load: Load, models: Folder) -> None:
    """Downloads the trunk if this load needs it. After one failure, no agent of this process waits for the hub."""
    if load.checkpoint.meta.get("pretrained", True) if load.checkpoint else load.pretrained:
        try:
            locate(TRUNK, models)
        except ModelMissing:
            hub.HF_HUB_OFFLINE = True


def load_agent(load: Load, **options: Any) -> Agent:
    """`options` are those that `Agent` and `Agent.restore` share."""
    checkpoint = load.checkpoint
    if checkpoint is None:
        return Agent(pretrained=load.pretrained, **options)
    try:
        if load.new_weights:
            old = migrate(checkpoint)
            new = Agent(pretrained=bool(old.meta.get("pretrained", load.pretrained)), **options).checkpoint()
            checkpoint = replace(new, given=old.given, records=old.records)
        if load.foreign:
            _try_out(checkpoint, options | {"plain": True})
        return Agent.restore(checkpoint, **options)
    except CheckpointError as error:
        raise UserError(f"the checkpoint does not fit: {error}") from None


def scrubbed(checkpoint: Checkpoint, regions: Sequence[Sequence[float]], **options: Any) -> Checkpoint | None:
    try:
        agent = Agent.restore(checkpoint, **options)
    except CheckpointError:
        return replace(checkpoint, records={})  # Nothing can use its pictures.
    agent.ignored = regions
    clean = agent.checkpoint()
    return None if clean.records.keys() == checkpoint.records.keys() else clean


def _try_out(checkpoint: Checkpoint, options: dict[str, Any]) -> None:
    """A file can have all the right shapes and still overflow, or hold a record that the learner trips on."""
    picture = np.random.default_rng(0).integers(0, 256, (64, 67, 3), np.uint8)
    try:
        agent = Agent.restore(checkpoint, **options)
        skipped = agent.gauges()["health"]["skipped_steps"]
        for shift in range(3):
            fields = agent.step(picture[:, shift : shift + 64].copy())
        finite = all(np.isfinite(fields[name]).all() for name in _TRIAL_FIELDS)
    except CheckpointError:
        raise
    except Exception as error:
        raise CheckpointError(f"a trial step failed with {type(error).__name__}") from None
    if not finite or agent.gauges()["health"]["skipped_steps"] > skipped:
        raise CheckpointError("a trial step gave values that are not finite")
