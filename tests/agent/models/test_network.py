import numpy as np
import pytest
import torch

from ownflow.agent import Agent, Network
from tests.rigs.pictures import slid


def test_forward_gives_the_fields_that_an_agent_publishes_and_a_gradient_for_their_networks():
    agent, frames = Agent("cpu"), [np.tile(slid(x, size=(160, 240)), (1, 2, 1)) for x in (0, 3)]
    fields = [agent.step(frame, learn=False) for frame in frames][-1]
    output = agent.network(*(torch.tensor(frame).permute(2, 0, 1)[None] / 255 for frame in frames))
    for name in ("flow", "features", "parts", "affordance", "roles"):
        np.testing.assert_allclose(getattr(output, name)[0].detach().permute(1, 2, 0), fields[name], atol=5e-3)
    (output.flow.sum() + output.features.sum() + output.roles.sum()).backward()
    taught = {name.split(".")[0] for name, weight in agent.network.named_parameters() if weight.grad is not None}
    assert taught == {"encoder", "velocities", "appearance", "meanings", "hints"}


def test_forward_names_a_size_that_it_cannot_take():
    with pytest.raises(ValueError, match="multiples of 16"):
        Network()(torch.zeros(1, 3, 64, 70), torch.zeros(1, 3, 64, 70))
