"""The optimisation loop that every stage of training shares."""

from collections.abc import Callable
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from .soap import Soap

WARM_UP, SAVE_EVERY = 60, 250


def fit(module: nn.Module, loss: Callable[[], Tensor], steps: int, rate: float, cooling: float, progress: Path) -> None:
    """Holds the rate, then lowers it to zero over the last `cooling` of the steps. It resumes from `progress`."""
    done = 0
    if progress.exists():
        saved = load_file(progress)
        done = int(saved.pop("done"))
        module.load_state_dict(saved)
    optimiser, total = Soap(module.parameters()), 0.0
    for step in range(done + 1, steps + 1):
        value = loss()
        value.backward()
        optimiser.step(rate * min((step - done) / WARM_UP, 1, (steps + 1 - step) / (steps * cooling + 1)))
        total += value.item()
        if step % SAVE_EVERY == 0 or step == steps:
            weights = {name: tensor.contiguous() for name, tensor in module.state_dict().items()}
            save_file({**weights, "done": torch.tensor(step)}, progress)
            print(f"{progress.stem}: step {step} of {steps}, loss {total / SAVE_EVERY:.4f}", flush=True)
            total = 0.0
