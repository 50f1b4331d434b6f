"""What format 1 stored, and counters at a great age."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from ownflow.agent import Agent, Checkpoint
from ownflow.agent.migrations import migrate
from tests.rigs import format1
from tests.rigs.pictures import slid

YEAR = 365 * 24 * 3600 * 30  # Steps.
START = 4_000_000  # The start weights' maturity.


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    return Checkpoint.read(format1.unpack(tmp_path_factory.mktemp("format1")) / "checkpoint.safetensors")


def counters(checkpoint):
    return [int(x) for x in (checkpoint.weights["maturity"], *map(checkpoint.optimiser.get, ("count", "skipped")))]


def test_format_1_opens_with_every_record_and_migrating_twice_changes_nothing(stored):
    agent = Agent.restore(stored, "cpu")
    assert not agent.notices and agent.labels == format1.LABELS
    assert counters(agent.checkpoint()) == counters(stored) == [START + 260, 260, 0]
    assert agent.checkpoint().records.keys() == stored.records.keys()
    assert migrate(migrate(stored)).to_bytes() == migrate(stored).to_bytes()


@pytest.mark.parametrize("steps", [2**24 - 1000, YEAR])
def test_counters_that_had_stuck_in_format_1_are_right_again_and_go_on_counting(stored, steps):
    old = replace(
        stored,
        meta={**stored.meta, "steps": steps},
        weights={**stored.weights, "maturity": np.array(2**24, np.float32)},
        optimiser={
            **stored.optimiser,
            "count": np.array(min(steps, 2**24), np.float32),
            "skipped": np.array(2**24, np.float32),
        },
    )
    agent = Agent.restore(old, "cpu")
    agent.step(slid(0))
    agent._learner._networks.student.predictor.head.bias.register_hook(lambda gradient: gradient * np.nan)
    agent.step(slid(1))
    again = Agent.restore(Checkpoint.from_bytes(agent.checkpoint().to_bytes()), "cpu")
    assert [again.steps, *counters(again.checkpoint())] == [steps + 2, START + steps + 2, steps + 2, 2**24 + 1]


def test_the_guard_against_drift_is_as_strong_after_a_year_as_after_a_day(stored):
    def pull(steps):
        """The share of its distance from the first weights that the flow gives up in a step with no gradient."""
        agent = Agent("cpu")
        optimiser, settings = (
            agent._learner.optimiser,
            Agent.restore(stored, "cpu")._learner.draw(agent.tuning).settings,
        )
        agent.network.maturity += steps
        optimiser.state["count"] += steps
        optimiser._weights += 1
        optimiser.step(settings._replace(motion_share=torch.zeros(())))
        return 1 - float((optimiser._weights - optimiser.state["anchor"])[:100].mean())

    assert [pull(YEAR // 365), pull(YEAR)] == pytest.approx([2e-3, 2e-3], rel=0.01)
