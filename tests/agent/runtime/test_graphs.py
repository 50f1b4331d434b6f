"""CUDA's engine on the CPU, with a stand-in for graphs. Streams do nothing here, so races would go unseen."""

from contextlib import contextmanager, nullcontext
from itertools import islice
from unittest.mock import MagicMock

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from ownflow.agent import CATALOGUE, Agent
from ownflow.agent.runtime import graphs
from ownflow.agent.runtime.engines import Engine
from ownflow.agent.runtime.recordings import tensors_in
from ownflow.agent.scenes import Cutouts


class FakeGraph(TorchDispatchMode):
    """Like a real one, it changes nothing while it is captured, and then runs the same kernels on the same memory."""

    def __init__(self):
        super().__init__()
        self.kernels, self.originals = [], []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        kwargs, computes = kwargs or {}, not function.is_view and torch.Tag.inplace_view not in function.tags
        if computes and function._schema.is_mutable:
            self.originals += [(x, x.clone()) for x in tensors_in(kwargs.get("out", args[0]))]
        result = function(*args, **kwargs)
        if computes:
            self.kernels.append((function, args, kwargs, tensors_in(result)))
        return result

    @contextmanager
    def capture(self, **_):
        with self:
            yield
        for tensor, original in reversed(self.originals):
            tensor.data.copy_(original)

    @torch.no_grad()
    def replay(self):
        for function, args, kwargs, results in self.kernels:
            for old, new in zip(results, tensors_in(function(*args, **kwargs)), strict=True):
                old.data.copy_(new.view_as(old).clone())


@pytest.fixture
def engine(monkeypatch):
    fakes = {name: MagicMock() for name in ("current_stream", "Event", "synchronize", "is_current_stream_capturing")}
    fakes |= {"CUDAGraph": FakeGraph, "graph": FakeGraph.capture, "stream": nullcontext, "device": nullcontext}
    for name, fake in fakes.items():
        monkeypatch.setattr(torch.cuda, name, fake)
    monkeypatch.setattr(graphs, "_stream", MagicMock())
    monkeypatch.setattr(torch, "empty", lambda *sizes, pin_memory=False, empty=torch.empty, **k: empty(*sizes, **k))
    return graphs.Graphs(torch.device("cpu"))


def test_replayed_graphs_give_the_plain_steps_fields_and_leave_earlier_ones_alone(engine):
    def run(engine):
        agent, steps = Agent("cpu", engine=engine), []
        for step, shot in enumerate(islice(Cutouts((96, 64)), 12)):
            steps.append(agent.step(shot.frame, time=step + (step > 8)))
            if step == 7:
                agent.teach("thing", 30, 30)
        return steps

    for replayed, plain in zip(run(engine), run(Engine(engine.device)), strict=True):
        for name in CATALOGUE:
            np.testing.assert_array_equal(replayed[name], plain[name], name)
