"""What can be shown of the GPU path without a GPU, and the check that needs one."""

import shutil
import subprocess
import sys
import threading
from copy import deepcopy
from itertools import islice
from pathlib import Path

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from ownflow.agent import Agent, Tuning, pick_device
from ownflow.agent.inference.stages import FrameInput, infer_frame
from ownflow.agent.inference.state import blank
from ownflow.agent.models.network import Network, Networks
from ownflow.agent.runtime import devices
from ownflow.agent.runtime.engines import Engine
from ownflow.agent.runtime.trees import in_float32, tensors_in
from ownflow.agent.scenes import Cutouts
from ownflow.agent.training.learner import Learner
from ownflow.agent.training.schedule import LEVELS, REAL_EVERY
from tests.rigs.agents import rough_agent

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
    agent = rough_agent(engine=CPU)
    for shot in islice(Cutouts((96, 64)), 5):
        agent.step(shot.frame)
    agent.teach("thing", 40, 30)
    learner, batches = agent._learner, []
    for _ in range(len(LEVELS) * REAL_EVERY):
        batches.append(learner.draw(Tuning()))
        learner.update(batches[-1], Tuning())
    batches = list({(batch.settings.turn.levels, batch.settings.turn.real): batch for batch in batches}.values())
    assert len(batches) == 2 * len(LEVELS)
    return agent, torch.tensor(shot.frame), batches


@pytest.mark.parametrize("breach", [lambda x: x.item(), torch.nonzero, lambda x: x + torch.tensor(1.0)])
def test_the_guard_catches_each_kind_of_breach(breach):
    value = torch.ones(1, device=META)
    with pytest.raises((AssertionError, RuntimeError, NotImplementedError)), OnlyOnDevice():
        breach(value)


def test_the_step_never_waits_for_the_device_and_makes_no_tensor_elsewhere(warm):
    agent, frame, batches = warm
    network, trunk = Network().to(META), deepcopy(agent.trunk).to(META)
    learner = Learner(Networks.starting_from(network), agent._teacher, Engine(META), None)
    frame, batches = tree_map_only(torch.Tensor, lambda x: x.to(META), (frame, batches))
    state, late = blank(64, 96, META), frame_input(frame, interval=1.5)
    with OnlyOnDevice() as guard:
        for fresh in (trunk, None):
            state = infer_frame(Engine(META), network, fresh, state, late)[0]
    assert guard.operations > 2000
    with guard:
        for batch in batches:
            learner._learn(Engine(META), batch, False)
            learner.commit()
    assert guard.operations > 5000


def test_a_frames_state_has_the_shapes_of_the_blank_one_so_one_graph_serves_every_frame(warm):
    agent, frame, _ = warm
    first = blank(64, 96, agent.device)
    second = infer_frame(CPU, agent.network, None, first, frame_input(frame))[0]
    assert [(x.shape, x.dtype) for x in tensors_in(first)] == [(x.shape, x.dtype) for x in tensors_in(second)]


class Widening(Engine):
    def infer(self, function, *arguments):
        return in_float32(super().infer(function, *arguments))


def test_mixed_precision_keeps_results_close(warm):
    agent, frame, _ = warm
    last = infer_frame(CPU, agent.network, agent.trunk, blank(64, 96, agent.device), frame_input(frame))[0]
    exact = infer_frame(CPU, agent.network, agent.trunk, last, frame_input(frame.roll(2, 1)))
    with torch.autocast("cpu", torch.float16):
        mixed = infer_frame(Widening(CPU.device), agent.network, agent.trunk, last, frame_input(frame.roll(2, 1)))
    assert (mixed[0].temporal.flow - exact[0].temporal.flow).abs().mean() < 0.02
    assert (mixed[0].things.features - exact[0].things.features).abs().mean() < 0.005


@pytest.fixture
def machine(monkeypatch):
    """Pretends to have these GPUs. Those that are `broken` meet the real trial, which fails here."""

    def pretend(cuda=0, mps=False, broken=(), driver=False):
        monkeypatch.setattr(torch.cuda, "device_count", lambda: cuda)
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
        monkeypatch.setattr(shutil, "which", lambda _: driver)
        monkeypatch.setattr(
            devices, "_trial", lambda device, trial=devices._trial: str(device) in broken and trial(META)
        )
        monkeypatch.setattr(devices, "_fault", devices._fault.__wrapped__)

    return pretend


@pytest.mark.parametrize(
    ("gpus", "expected"),
    [
        ({"cuda": 1, "mps": True}, "cuda"),
        ({"cuda": 2, "broken": ["cuda"]}, "cuda:1"),
        ({"mps": True}, "mps"),
        ({}, "cpu"),
    ],
)
def test_auto_takes_the_first_that_works_of_cuda_mps_and_the_cpu(machine, gpus, expected):
    machine(**gpus)
    assert str(pick_device()) == expected


def test_an_unusable_gpu_is_passed_over_with_a_notice_and_refused_by_name(machine):
    devices._trial(CPU.device)
    machine(cuda=1, broken=["cuda"])
    agent = Agent.restore(Agent("cpu").checkpoint())
    assert agent.device.type == "cpu" and "cuda is not used, since a trial" in agent.notices[0]
    with pytest.raises(ValueError, match="'cuda' does not work"):
        Agent("cuda")


@pytest.mark.parametrize("driver", [True, False])
def test_a_pytorch_that_cannot_use_the_installed_driver_is_pointed_out(machine, driver):
    machine(driver=driver)
    assert ["NVIDIA" in notice for notice in Agent().notices] == [True] * driver


def test_on_mps_every_use_of_the_device_holds_the_one_lock(monkeypatch):
    lock, unlocked = threading.RLock(), []
    assert devices.exclusive(torch.device("mps")) is devices.exclusive(torch.device("mps", 0))
    for module in ("agent", "fields"):
        monkeypatch.setattr(f"ownflow.agent.{module}.exclusive", lambda _: lock)

    class Witness(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            if not lock._is_owned():
                unlocked.append(function)
            return function(*args, **(kwargs or {}))

    agent, frame = rough_agent(plain=True), next(Cutouts((96, 64))).frame
    with Witness():
        agent.step(frame)
        for label in ("cup", "pen"):
            agent.teach(label, 9, 9)
        fields = agent.step(frame[::-1])
        dict(fields), fields.objects, fields.moment, agent.gauges(), agent.checkpoint()
        agent.ignored = [(0, 0, 0.5, 0.5)]
        agent.undo()
        agent.forget("cup")
    assert not unlocked


def check(*arguments):
    """The check runs with every library that a bare GPU machine lacks made unimportable."""
    absent = ["av", "fastapi", "uvicorn", "websockets", "h5py", "typer", "rich", "pydantic", "skimage"]
    code = f"import runpy, sys; sys.modules.update(dict.fromkeys({absent}))\n"
    code += f"runpy.run_path({str(CHECK)!r}, None, '__main__')"
    return subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)


def test_the_gpu_check_needs_no_web_or_video_library(tmp_path):
    result = check("--device", "cpu", "--frames", "2", "--warm-up", "1", "--sizes", "96x64", "--models", str(tmp_path))
    assert result.returncode == 0, result.stderr
    assert "steps a second" in result.stdout and "plain" in result.stdout


@pytest.mark.gpu
def test_the_gpu_agrees_with_the_cpu():
    result = check("--sizes", "640x480")
    assert result.returncode == 0, result.stdout + result.stderr
