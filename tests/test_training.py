from copy import deepcopy

import pytest
import torch

from scripts.train_weights import STAGES, untrained
from scripts.training.loop import fit


@pytest.mark.parametrize("name", STAGES)
def test_a_stage_trains_its_own_modules_alone_and_resumes_from_its_file(name, tmp_path):
    stage, network = STAGES[name]._replace(steps=3, batch=2, fresh=1), untrained()
    first = deepcopy(network.state_dict())
    trained = fit(network, stage, tmp_path / name)
    changed = {key.split(".")[0] for key, value in network.state_dict().items() if not torch.equal(value, first[key])}
    assert changed == set(stage.modules)
    assert all(value.isfinite().all() for value in trained.values())
    torch.testing.assert_close(fit(untrained(), stage, tmp_path / name), trained, rtol=0, atol=0)
