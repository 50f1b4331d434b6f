"""Making the agent that a `Load` asks for."""

from dataclasses import replace

import numpy as np

from ownflow.agent import Agent, Checkpoint, CheckpointError

from ..errors import UserError
from .messages import Load

_TRIAL_FIELDS = ("flow", "features", "affordance", "surprise")


def load_agent(load: Load, device: str) -> Agent:
    checkpoint = load.checkpoint
    if checkpoint is None:
        return Agent(device=device, pretrained=load.pretrained)
    if load.new_weights:
        new = Agent(device=device, pretrained=load.pretrained).checkpoint()
        checkpoint = replace(new, given=checkpoint.given, records=checkpoint.records)
    try:
        if load.foreign:
            _try_out(checkpoint, device)
        return Agent.restore(checkpoint, device=device)
    except CheckpointError as error:
        raise UserError(f"the checkpoint does not fit: {error}") from None


def _try_out(checkpoint: Checkpoint, device: str) -> None:
    """A file can have all the right shapes and still overflow, or hold a record that the learner trips on."""
    picture = np.random.default_rng(0).integers(0, 256, (64, 67, 3), np.uint8)
    try:
        agent = Agent.restore(checkpoint, device=device)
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
