"""What can be shown of the GPU path without a GPU, and the check that needs one."""

import shutil
import subprocess
import sys
import time
from copy import deepcopy
from itertools import islice
from pathlib import Path

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from ownflow.agent import Agent, Tuning, compiler, fusing
from ownflow.agent.engines import Engine
from ownflow.agent.learner import REAL_EVERY, Learner
from ownflow.agent.network import Network, Networks
from ownflow.agent.percept import blank
from ownflow.agent.perception import Arrival, perceive
from ownflow.agent.recordings import tensors_in, weights_in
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


def arrival(frame, pace=1.0):
    numbers = (torch.tensor(x, device=frame.device) for x in (pace, 1.0, [0.3, 0.5, 0.7]))
    return Arrival(frame, *numbers, pace == 1)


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
        learner.solve(batches[-1])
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
    percept, late = blank(64, 96, META), arrival(frame, pace=1.5)
    with OnlyOnDevice() as guard:
        for transport in ("eq16", "eq15"):
            percept = perceive(Engine(META), network, transport, percept, late)[0]
    assert guard.operations > 2000
    with guard:
        for batch in batches:
            learner._learn(Engine(META), batch)
            learner.commit()
    assert guard.operations > 5000


def test_a_percept_has_the_shapes_of_the_blank_one_so_one_graph_serves_every_frame(warm):
    agent, frame, _ = warm
    first = blank(64, 96, agent.device)
    second = perceive(CPU, agent.network, "eq16", first, arrival(frame))[0]
    assert [(x.shape, x.dtype) for x in tree_leaves(first)] == [(x.shape, x.dtype) for x in tree_leaves(second)]


def test_mixed_precision_keeps_results_in_float32_and_close(warm):
    agent, frame, _ = warm
    last = perceive(CPU, agent.network, "eq16", blank(64, 96, agent.device), arrival(frame))[0]
    exact = perceive(CPU, agent.network, "eq16", last, arrival(frame.roll(2, 1)))
    with torch.autocast("cpu", torch.float16):
        mixed = perceive(CPU, agent.network, "eq16", last, arrival(frame.roll(2, 1)))
    assert {x.dtype for x in tree_leaves(mixed)} == {torch.float32}
    assert (mixed[0].sequel.flow - exact[0].sequel.flow).abs().mean() < 0.02


def test_the_compiler_takes_all_of_perception_as_one_graph_that_reads_the_weights_as_they_are(warm):
    agent, frame, _ = warm
    network = deepcopy(agent.network)
    last = perceive(CPU, network, "eq16", blank(64, 96, agent.device), arrival(frame))[0]
    arguments = network, "eq16", last, arrival(frame.roll(2, 1))
    program = compiler.export(agent.device, perceive, arguments).module()
    with torch.no_grad():
        network.velocities.sharpen.head.bias.add_(0.5)
        fused = program(*tensors_in(arguments), *weights_in(arguments))
    torch.testing.assert_close(fused, tensors_in(perceive(CPU, *arguments)))


def scaled(engine, layer, x):
    return engine.infer(lambda: (x * layer.weight).tanh())


def broken(engine, x):
    raise ArithmeticError("no kernel for this")


def settle(fusion):
    while fusion.pending:
        fused = fusion.poll()
        time.sleep(0.01)
    return fused


@pytest.fixture
def impatient(monkeypatch, tmp_path):
    monkeypatch.setattr(fusing, "_PATIENCE", 3)
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))


@pytest.mark.skipif(not shutil.which("g++"), reason="fusing needs a C++ compiler")
def test_kernels_are_fused_in_another_process_and_kept_on_disk(impatient):
    layer, x = torch.nn.Linear(4, 4), torch.arange(4.0)
    fused = settle(fusing.Fusion(CPU.device, scaled, (layer, x)))
    layer.weight.detach().mul_(2)
    torch.testing.assert_close(fused([x]), [scaled(CPU, layer, x)])
    other = torch.nn.Linear(4, 4)
    torch.testing.assert_close(fusing.Fusion(CPU.device, scaled, (other, x)).poll()([x]), [scaled(CPU, other, x)])
    assert fusing.Fusion(CPU.device, scaled, (layer, x[None])).poll() is None


@pytest.mark.parametrize("error", [0.1, float("nan")])
def test_fused_kernels_that_give_other_results_are_refused(error):
    layer, x = torch.nn.Linear(4, 4), torch.arange(4.0)
    with pytest.raises(ArithmeticError, match="differs"):
        compiler.check(lambda _: [scaled(CPU, layer, x) + error], CPU.device, scaled, (layer, x))


def test_a_compiler_that_fails_is_reported_and_the_step_goes_on(impatient, caplog):
    assert settle(fusing.Fusion(CPU.device, broken, (torch.ones(2),))) is None
    assert "stay unfused" in caplog.text and "no kernel for this" in caplog.text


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
