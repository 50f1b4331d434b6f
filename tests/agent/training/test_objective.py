"""Each term's weight reaches the step, and no term is dropped."""

from itertools import islice

import pytest
import torch

from ownflow.agent import TERMS, Agent, Term, Tuning
from ownflow.agent.runtime.engines import Engine
from ownflow.agent.scenes import Tabletop
from ownflow.agent.training import objective


@pytest.fixture(scope="module")
def learner():
    agent = Agent("cpu", plain=True)
    for shot in islice(Tabletop((96, 64)), 3):
        agent.step(shot.frame)
    return agent._learner


def test_each_term_enters_the_minimised_sum_with_the_weight_that_it_was_given(learner, monkeypatch):
    values = {term: torch.tensor(2.0**k, requires_grad=True) for k, term in enumerate(TERMS.values())}
    monkeypatch.setattr(objective, "crop_losses", lambda *_: values)
    others = {name: 10 + k for k, name in enumerate(list(TERMS)[3:])}
    for tuning, expected in (
        (Tuning(), [term.weight for term in values]),
        (Tuning(lambda_a=2, lambda_e=3, lambda_r=4, weights=others), [2, 3, 4, *others.values()]),
    ):
        loss, outputs = objective.compute_losses(
            Engine(torch.device("cpu")), learner._networks.student, learner.draw(tuning)
        )
        assert torch.stack(torch.autograd.grad(loss, list(values.values()))).tolist() == pytest.approx(expected)
    gauges = dict(zip(objective.GAUGES, outputs.losses.tolist(), strict=True))
    assert gauges["R"] == values[TERMS["R"]]
    assert gauges["S"] == pytest.approx(2 * gauges["A"] + 3 * gauges["E"] + 4 * gauges["R"])


def test_a_term_that_was_never_declared_is_not_dropped_in_silence(learner, monkeypatch):
    monkeypatch.setattr(objective, "crop_losses", lambda *_: {Term("stray", 1, "", ""): torch.ones(())})
    with pytest.raises(KeyError, match="stray"):
        learner.update(learner.draw(Tuning()), Tuning())
