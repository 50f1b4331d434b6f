"""What can be shown of the GPU path without a GPU, and the check that needs one."""

import subprocess
import sys
from functools import partial
from itertools import islice
from pathlib import Path

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from ownflow.agent import Agent, Tuning
from ownflow.agent.engines import Engine
from ownflow.agent.learner import REAL_EVERY, Learner
from ownflow.agent.learning import judge
from ownflow.agent.network import Network, Networks
from ownflow.agent.perception import blank, perceive
from ownflow.agent.relay import LEVELS
from ownflow.agent.scenes import Cutouts

META = torch.device("meta")
CPU = Engine(torch.device("cpu"))
CHECK = Path(__file__).parents[2] / "scripts" / "check_gpu.py"


class OnlyOnDevice(TorchDispatchMode):
    """Tensors on the meta device have no values, so reading one on the host or shaping by one raises as well."""

    def __init__(self):
        super().__init__()
        self.operations = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        tensors = [leaf for leaf in tree_leaves((args, kwargs, result)) if isinstance(leaf, torch.Tensor)]
        assert all(tensor.device == META for tensor in tensors), function
        self.operations += 1
        return result


class Wrapping(Engine):
    """Passes each of inference's stages through `wrap`."""

    def __init__(self, device, wrap):
        super().__init__(device)
        self.wrap = wrap

    def infer(self, function, *arguments):
        return super().infer(self.wrap(function), *arguments)


@pytest.fixture(scope="module")
def warm():
    """An agent with memories and a label, its last frame, and a batch of each sort."""
    agent = Agent("cpu", engine=CPU)
    for shot in islice(Cutouts((96, 64)), 5):
        agent.step(shot.frame)
    agent.teach("thing", 40, 30)
    learner, batches = agent._learner, []
    for _ in range(len(LEVELS) * REAL_EVERY):
        batches.append(learner.draw(Tuning()))
        learner.solve(batches[-1], 0)
    batches = list({(batch.levels, len(tree_leaves(batch.start))): batch for batch in batches}.values())
    assert len(batches) == 2 * len(LEVELS)
    return agent, torch.tensor(shot.frame), batches


@pytest.mark.parametrize("breach", [lambda x: x.item(), torch.nonzero, lambda x: x + torch.tensor(1.0)])
def test_the_guard_catches_each_kind_of_breach(breach):
    value = torch.ones(1, device=META)
    with pytest.raises((AssertionError, RuntimeError, NotImplementedError)), OnlyOnDevice():
        breach(value)


def test_the_step_never_waits_for_the_device_and_makes_no_tensor_elsewhere(warm):
    agent, frame, batches = warm
    network = Network().to(META)
    learner = Learner(Networks.starting_from(network), agent._teacher, Engine(META), None)
    frame, batches = tree_map_only(torch.Tensor, lambda x: x.to(META), (frame, batches))
    guard, percept = OnlyOnDevice(), blank(64, 96, META)

    def guarded(function):
        def run(*arguments):
            with guard:
                return function(*arguments)

        return run

    for transport in ("eq16", "eq15"):
        percept = perceive(Wrapping(META, guarded), network, transport, percept, frame, pace=1.5)
    assert guard.operations > 2000
    with guard:
        for batch in batches:
            learner.solve(batch, 1e-3)
            learner.commit()
    assert guard.operations > 5000


def test_a_percept_has_the_shapes_of_the_blank_one_so_one_graph_serves_every_frame(warm):
    agent, frame, _ = warm
    first = blank(64, 96, agent.device)
    second = perceive(CPU, agent.network, "eq16", first, frame)
    assert [(x.shape, x.dtype) for x in tree_leaves(first)] == [(x.shape, x.dtype) for x in tree_leaves(second)]


def test_mixed_precision_keeps_results_in_float32_and_close(warm):
    agent, frame, batches = warm
    last = perceive(CPU, agent.network, "eq16", blank(64, 96, agent.device), frame)
    exact = perceive(CPU, agent.network, "eq16", last, frame.roll(2, 1))
    with torch.autocast("cpu", torch.float16):
        mixed = perceive(CPU, agent.network, "eq16", last, frame.roll(2, 1))
    assert {x.dtype for x in tree_leaves(mixed)} == {torch.float32}
    assert (mixed.sequel.flow - exact.sequel.flow).abs().mean() < 0.02
    for batch in batches:
        losses = agent._learner.differentiate(batch)[0]
        with torch.autocast("cpu", torch.bfloat16):
            results = agent._learner.differentiate(batch)
        assert {x.dtype for x in tree_leaves(results[:2])} == {torch.float32}
        torch.testing.assert_close(results[0], losses, rtol=0.2, atol=0.05)


@pytest.mark.filterwarnings("ignore:Dynamo detected a call")  # To a cached function, whose body it traces instead.
def test_the_compiler_takes_each_stage_of_inference_and_the_losses_as_one_graph(warm):
    agent, frame, batches = warm
    whole = partial(torch.compile, fullgraph=True, dynamic=False, backend="eager")
    arguments = agent.network, "eq16", blank(64, 96, agent.device), frame
    torch.testing.assert_close(perceive(Wrapping(agent.device, whole), *arguments), perceive(CPU, *arguments))
    arguments = agent._learner._networks.student, next(batch for batch in batches if batch.showings)
    torch.testing.assert_close(tree_leaves(whole(judge)(*arguments)), tree_leaves(judge(*arguments)))


def check(*arguments):
    """The check runs with every library that a bare GPU machine lacks made unimportable."""
    absent = ["av", "fastapi", "uvicorn", "websockets", "h5py", "typer", "rich", "pydantic", "skimage"]
    code = f"import runpy, sys; sys.modules.update(dict.fromkeys({absent}))\n"
    code += f"runpy.run_path({str(CHECK)!r}, None, '__main__')"
    return subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)


def test_the_gpu_check_needs_no_web_or_video_library():
    result = check("--device", "cpu", "--frames", "5", "--sizes", "96x64")
    assert result.returncode == 0, result.stderr
    assert "steps a second" in result.stdout


@pytest.mark.gpu
def test_the_gpu_agrees_with_the_cpu():
    result = check("--sizes", "640x480")
    assert result.returncode == 0, result.stdout + result.stderr
