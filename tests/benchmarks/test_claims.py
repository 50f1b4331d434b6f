from functools import partial

import numpy as np
import pytest
import torch

from benchmarks import ablation, claims
from ownflow.agent import Agent
from ownflow.agent.scenes.cutouts import pattern


def test_horn_schunck_finds_a_translation():
    grey = torch.tensor(pattern(0).mean(axis=-1), dtype=torch.float32)[None, None]
    flow = claims.minimise(grey[..., 1:49, 8:72], grey[..., :48, 10:74], levels=2)
    np.testing.assert_allclose(flow.flatten(2).median(2).values[0], (2, -1), atol=0.1)


def test_the_ablation_patches_reach_the_learner():
    whole, printed = (ablation.outcome(partial(Agent, "cpu"), name, 0, 8) for name in ("whole", "no-repairs"))
    assert printed["EPE"] != pytest.approx(whole["EPE"])
