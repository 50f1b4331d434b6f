"""What can be shown of the GPU path without a GPU, and the check that needs one."""

import subprocess
import sys
from itertools import islice
from pathlib import Path

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from ownflow.agent import Agent, Tuning
from ownflow.agent.inference.stages import FrameInput, infer_frame
from ownflow.agent.inference.state import blank
from ownflow.agent.models.network import Network, Networks
from ownflow.agent.runtime.engines import Engine
from ownflow.agent.scenes import Cutouts
from ownflow.agent.training.flow_levels import LEVELS
from ownflow.agent.training.learner import REAL_EVERY, Learner

META = torch.device("meta")
CPU = Engine(torch.device("cpu"))
CHECK = Path(__file__).parents[3] / "scripts" / "check_gpu.py"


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


def frame_input(frame, interval=1.0):
    numbers = (torch.tensor(x, device=frame.device) for x in (interval, 1.0, [0.3, 0.5, 0.7]))
    return FrameInput(frame, *numbers, interval == 1)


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
    state, late = blank(64, 96, META), frame_input(frame, interval=1.5)
    with OnlyOnDevice() as guard:
        for transport in ("eq16", "eq15"):
            state = infer_frame(Engine(META), network, transport, state, late)[0]
    assert guard.operations > 2000
    with guard:
        for batch in batches:
            learner._learn(Engine(META), batch)
            learner.commit()
    assert guard.operations > 5000


def test_a_percept_has_the_shapes_of_the_blank_one_so_one_graph_serves_every_frame(warm):
    agent, frame, _ = warm
    first = blank(64, 96, agent.device)
    second = infer_frame(CPU, agent.network, "eq16", first, frame_input(frame))[0]
    assert [(x.shape, x.dtype) for x in tree_leaves(first)] == [(x.shape, x.dtype) for x in tree_leaves(second)]


def test_mixed_precision_keeps_results_in_float32_and_close(warm):
    agent, frame, _ = warm
    last = infer_frame(CPU, agent.network, "eq16", blank(64, 96, agent.device), frame_input(frame))[0]
    exact = infer_frame(CPU, agent.network, "eq16", last, frame_input(frame.roll(2, 1)))
    with torch.autocast("cpu", torch.float16):
        mixed = infer_frame(CPU, agent.network, "eq16", last, frame_input(frame.roll(2, 1)))
    assert {x.dtype for x in tree_leaves(mixed)} == {torch.float32}
    assert (mixed[0].temporal.flow - exact[0].temporal.flow).abs().mean() < 0.02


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
