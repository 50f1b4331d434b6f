"""The CPU's faster way against the plain one."""

from collections import Counter
from itertools import islice

import pytest
import torch

from ownflow.agent import Agent, Tuning
from ownflow.agent.runtime import tapes
from ownflow.agent.runtime.lanes import Lanes
from ownflow.agent.scenes import Tabletop
from ownflow.agent.training import objective
from tests.rigs.agents import rough_agent
from tests.rigs.pictures import assert_same_fields, slid, weights


def assert_same_step(agents, frame, **options):
    """Rounding depends on how many threads share an operation, so each lane and the plain way get one."""
    before, results = torch.get_num_threads(), []
    for agent, threads in zip(agents, (2, 1), strict=True):
        torch.set_num_threads(threads)
        results.append(agent.step(frame, **options))
    try:
        assert_same_fields(*results)
    finally:
        torch.set_num_threads(before)


@pytest.mark.filterwarnings("error")
def test_the_taped_step_gives_the_numbers_of_the_plain_one_as_weights_and_settings_change():
    taped, plain = agents = rough_agent(), rough_agent(plain=True)
    for step, shot in enumerate(islice(Tabletop((96, 64)), 28)):
        for agent in agents:
            agent.tuning = Tuning(
                transport="eq15" if step > 8 else "eq16", lambda_e=1 + step / 20, weights={"parts": step}
            )
        assert_same_step(agents, shot.frame, time=step + (step > 6) + (step > 14))
        if step == 14:
            made = Counter(sort[0] for sort in taped._engine.recordings.made)
            for agent in agents:
                agent.teach("thing", 40, 30)
    assert not taped.notices
    assert made["_learn"] == 8  # Four levels, of augmented and of real scenes.
    assert (made["estimate_motion"], made["compare"]) == (1, 2)
    torch.testing.assert_close(weights(taped.network), weights(plain.network), rtol=0, atol=0)


def test_a_tape_that_cannot_be_made_leaves_the_step_plain_and_says_why(monkeypatch):
    def unsupported(*_):
        raise NotImplementedError("no interpreter")

    monkeypatch.setattr(tapes._Script, "finish", unsupported)
    agents = Agent("cpu"), Agent("cpu", plain=True)
    for step in range(8):
        assert_same_step(agents, slid(step, size=(64, 64)))
    (notice,) = agents[0].notices
    assert "plain way" in notice and "no interpreter" in notice


def test_a_loss_that_is_changed_after_recording_takes_effect(monkeypatch):
    agent = Agent("cpu")
    for step in range(8):
        agent.step(slid(step, size=(64, 64)))
    assert sum(sort[0] == "_learn" for sort in agent._engine.recordings.made) == 4
    monkeypatch.setattr(objective, "prediction_error", lambda forecast, *_: forecast.sum() * 0 + 100)
    agent.step(slid(8, size=(64, 64)))
    assert agent.gauges()["losses"]["R"] > 30


def stage(network, x):
    return network(x)


def replaced(network):
    network[0] = torch.nn.Linear(3, 3)


@pytest.fixture
def recorded():
    """An engine that has taped a call of a network, and that call."""
    engine, network = Lanes(torch.device("cpu")), torch.nn.Sequential(torch.nn.Linear(3, 3), torch.nn.LeakyReLU(0.1))
    engine.watch([], [network])

    def call(function=stage, x=-9.0):
        return engine.run(lambda: engine.infer(function, network, torch.full((3,), x)))

    network[0].bias.data.fill_(-50)
    for _ in range(6):
        call()
    assert engine.recordings.made
    return engine, network, call


@pytest.mark.parametrize(
    "change",
    [
        replaced,
        lambda network: setattr(network[1], "negative_slope", 0.5),
        lambda network: setattr(network[1], "forward", torch.tanh),
        lambda network: setattr(network[0], "bias", torch.nn.Parameter(torch.ones(3))),
        lambda network: setattr(network[0].bias, "data", torch.ones(3)),
        lambda network: network[0].bias.data.fill_(1),
    ],
)
def test_a_network_that_is_changed_after_recording_takes_effect(recorded, change):
    engine, network, call = recorded
    before = call()
    change(network)
    for _ in range(6):
        assert torch.equal(call(), network(torch.full((3,), -9.0)))
    assert not torch.equal(call(), before) and engine.recordings.made


def test_a_hook_runs_in_every_step_and_the_tapes_come_back_without_it(recorded):
    (engine, network, call), seen = recorded, []
    with network[0].register_forward_hook(lambda *_: seen.append(1)):
        for _ in range(8):
            call()
        assert len(seen) == 8 and "hooks" in engine.notices[0]
    for _ in range(6):
        call()
    assert engine.recordings.made and not engine.notices


@pytest.mark.parametrize("function", [lambda _, x: x if x.sum() > 0 else -x, lambda _, x: x[x > 0].sum() + x])
def test_code_that_branches_on_a_value_is_run_plainly(recorded, function):
    engine, _, call = recorded
    for x in [1.0] * 6 + [-1.0]:
        assert torch.equal(call(function, x), function(None, torch.full((3,), x)))
    assert "depend on a tensor's values" in engine.notices[0]


def test_an_error_of_the_code_itself_is_raised_and_not_blamed_on_the_tape(recorded):
    engine, _, call = recorded
    with pytest.raises(ZeroDivisionError):
        call(lambda *_: 1 / 0)
    assert not engine.notices
