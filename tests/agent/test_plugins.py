"""A loss term and a field from a user's own file."""

import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
import torch

from ownflow.agent import CATALOGUE, TERMS, Agent, Tuning, add_field, add_loss, load_plugins
from ownflow.agent.catalogue import RECIPES
from tests.rigs.pictures import slid

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(autouse=True)
def own_registries():
    with patch.dict(CATALOGUE), patch.dict(RECIPES), patch.dict(TERMS):
        yield
    for name in [name for name in sys.modules if name.startswith("ownflow_plugin_")]:
        del sys.modules[name]


def small(step):
    return slid(step, size=(64, 64))


def test_the_example_loss_trains_and_shows_in_the_gauges():
    load_plugins([EXAMPLES / "own_loss.py"] * 2)

    def after_learning(weight):
        agent = Agent("cpu", tuning=Tuning(0.004, weights={"exposure": weight}), plain=True)
        for step in range(24):  # The published network trails the student by about twenty.
            agent.step(small(step))
        assert agent.gauges()["losses"]["exposure"] > 0
        with torch.no_grad():
            picture = torch.tensor(small(20)).permute(2, 0, 1)[None] / 255
            return (agent.network.appearance(picture) - agent.network.appearance(picture / 2)).square().mean()

    assert after_learning(5) < 0.7 * after_learning(0)


def test_a_loss_may_hold_any_python_and_be_added_after_the_step_was_recorded():
    agent, seen = Agent("cpu"), []
    for step in range(6):
        agent.step(small(step))

    @add_loss("lean")
    def lean(network, clip):
        seen.append(clip.now.max().item())
        return -network.inertia.gain * 100 if len(seen) > 7 else clip.now.new_zeros(())

    before = agent.network.inertia.gain.item()
    for step in range(6, 17):
        agent.step(small(step))
    assert len(seen) == 11 and agent._engine.recordings.made and not agent.notices
    assert agent._learner._networks.student.inertia.gain > before + 0.01


def test_the_example_field_is_published_like_the_others():
    load_plugins([EXAMPLES / "own_field.py"])
    add_field("coarse", "flow", stride=4)(lambda fields: fields.outputs.group_flow(0))
    agent = Agent("cpu")
    agent.ignored = [(0, 0, 0.25, 0.25)]
    fields = dict([agent.step(slid(3 * step, size=(90, 70)), learn=False) for step in range(2)][-1])
    speed = fields["speed"]
    assert (speed.shape, speed.dtype, speed.flags.writeable) == ((70, 90), CATALOGUE["speed"].dtype, False)
    assert np.median(speed) == pytest.approx(0.3, abs=0.02) and not speed[:17, :22].any()
    np.testing.assert_array_equal(fields["coarse"], fields["flow.1"])


def test_the_examples_load_without_pytorch():
    code = "import sys, ownflow.agent as a; a.load_plugins(sys.argv[1:]); print(*a.CATALOGUE, *a.TERMS, *sys.modules)"
    command = [sys.executable, "-c", code, EXAMPLES / "own_loss.py", EXAMPLES / "own_field.py"]
    assert {"speed", "exposure", "torch"} & set(subprocess.check_output(command, text=True).split()) == {
        "speed",
        "exposure",
    }


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda: add_loss("R")(print), "already"),
        (lambda: add_loss("a b"), "must match"),
        (lambda: add_loss("mine", -1), "weight of mine"),
        (lambda: add_field("flow", "flow")(print), "already"),
        (lambda: add_field("mine.png", "heat"), "must match"),
        (lambda: add_field("mine", "smell"), "kind must be"),
        (lambda: add_field("mine", "flow", channels=3), "channels=2"),
        (lambda: add_field("mine", "features"), "needs a number of channels"),
        (lambda: load_plugins(["nowhere.py"]), "nowhere.py: FileNotFoundError"),
        (lambda: add_loss("mine")(lambda _, clip: clip.now), "'mine' must return a tensor with one value"),
        (lambda: add_field("mine", "heat")(lambda fields: fields["flow"]), r"'mine' is declared with shape \(64, 64\)"),
    ],
)
def test_a_mistake_is_named(mistake, cause):
    with pytest.raises(ValueError, match=cause):
        mistake()
        dict(Agent("cpu").step(small(0)))
