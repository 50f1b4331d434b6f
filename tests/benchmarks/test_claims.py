from functools import partial

import numpy as np
import torch

from benchmarks import ablation, claims
from ownflow.agent import Agent
from ownflow.agent.scenes.cutouts import pattern


def test_horn_schunck_finds_a_translation():
    grey = torch.tensor(pattern(0).mean(axis=-1), dtype=torch.float32)[None, None]
    flow = claims.minimise(grey[..., 1:49, 8:72], grey[..., :48, 10:74], levels=2)
    np.testing.assert_allclose(flow.flatten(2).median(2).values[0], (2, -1), atol=0.1)


def test_every_function_that_the_ablation_patches_in_is_called(monkeypatch):
    called = set()

    def spy(name, function):
        return lambda *arguments, **options: called.add(name) or function(*arguments, **options)

    tuning, patches = ablation.VARIANTS["no-repairs"]
    spies = {name: spy(name, value) for name, value in patches.items() if callable(value)}
    monkeypatch.setitem(ablation.VARIANTS, "no-repairs", (tuning, patches | spies))
    ablation.outcome(partial(Agent, "cpu"), "no-repairs", 0, 2)
    assert called == set(spies)


def test_the_numbers_that_the_ablation_patches_change_what_is_learned():
    variants = [
        name for name, (_, patches) in ablation.VARIANTS.items() if patches and not any(map(callable, patches.values()))
    ]
    errors = {ablation.outcome(partial(Agent, "cpu"), name, 0, 5)["EPE"] for name in ("whole", *variants)}
    assert len(errors) == 3 == len(variants) + 1
