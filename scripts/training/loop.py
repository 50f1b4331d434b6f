"""The optimisation loop that every stage of training shares."""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from functools import partial
from pathlib import Path
from time import monotonic
from typing import NamedTuple

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from ownflow.agent.models.network import Network
from ownflow.agent.runtime.devices import engine_for
from ownflow.agent.runtime.engines import Engine

from .clips import Studio
from .pool import batches
from .soap import Soap

WARM_UP, TURN_EVERY, SAVE_EVERY = 60, 200, 500
COOLING = 0.8  # The rate falls to zero over this last share of the steps.


class Stage(NamedTuple):
    modules: tuple[str, ...]
    examples: Callable[[Network, Studio], Iterator[Sequence[Tensor]]]  # Its network is the stage's first, on the CPU.
    loss: Callable[..., Tensor]  # Of the network and a batch.
    steps: int
    rate: float
    batch: int
    fresh: int  # New examples a step.
    vary: Callable[..., Sequence[Tensor]] = lambda *batch: batch


def fit(network: Network, stage: Stage, progress: Path) -> dict[str, Tensor]:
    """Trains the stage's modules and returns their weights. It resumes from `progress`."""
    module = nn.ModuleDict({name: network.get_submodule(name) for name in stage.modules})
    device, done = network.maturity.device, 0
    if progress.exists():
        saved = load_file(progress)
        done = int(saved.pop("done"))
        module.load_state_dict(saved)
    engine, optimiser = engine_for(device), Soap(module.parameters())
    source = batches(partial(stage.examples, deepcopy(network).cpu()), stage.batch, stage.fresh, device)

    def train(_: Engine, rate: Tensor, *batch: Tensor) -> Tensor:
        loss = stage.loss(network, *batch)
        optimiser.step(loss, rate)
        return loss.detach()

    def weights() -> dict[str, Tensor]:
        return {name: tensor.cpu().contiguous() for name, tensor in module.state_dict().items()}

    losses, start = [], monotonic()
    for step, batch in zip(range(done + 1, stage.steps + 1), source, strict=False):
        share = min((step - done) / WARM_UP, 1, (stage.steps + 1 - step) / (stage.steps * COOLING + 1))
        losses.append(engine.call(train, torch.tensor(stage.rate * share), *stage.vary(*batch)))
        if step % TURN_EVERY == 0 or step - done in (3, 10, 20, 40, 100):
            optimiser.turn()
        if step % SAVE_EVERY == 0 or step == stage.steps:
            save_file(weights() | {"done": torch.tensor(step)}, progress)
            mean, losses = float(torch.stack(losses).mean()), []
            print(f"{progress.stem}: {step} of {stage.steps}, loss {mean:.4f}, {monotonic() - start:.0f} s", flush=True)
    return weights()
