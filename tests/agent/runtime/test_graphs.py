"""CUDA's engine on the CPU, with a stand-in for graphs. Streams do nothing here, so races would go unseen."""

from contextlib import contextmanager, nullcontext
from itertools import count, islice
from unittest.mock import MagicMock

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from ownflow.agent import CATALOGUE, CaptureFailed
from ownflow.agent.runtime import graphs
from ownflow.agent.runtime.engines import Engine
from ownflow.agent.runtime.trees import tensors_in
from ownflow.agent.scenes import Cutouts
from tests.rigs.agents import rough_agent


class FakeGraph(TorchDispatchMode):
    """Like a real one, it changes nothing while it is captured, and then runs the same kernels on the same memory."""

    destroyed = 0

    def __init__(self):
        super().__init__()
        self.kernels, self.originals, self.born = [], [], FakeGraph.destroyed

    def __del__(self):
        FakeGraph.destroyed += 1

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
        assert self.born == FakeGraph.destroyed, "destroying another graph has freed the workspace of this one"
        for function, args, kwargs, results in self.kernels:
            for old, new in zip(results, tensors_in(function(*args, **kwargs)), strict=True):
                old.data.copy_(new.view_as(old).clone())


@pytest.fixture
def engine(monkeypatch):
    fakes = {name: MagicMock() for name in ("current_stream", "Event", "synchronize", "is_current_stream_capturing")}
    fakes |= {"CUDAGraph": FakeGraph, "graph": FakeGraph.capture, "stream": nullcontext, "device": nullcontext}
    for name, fake in fakes.items():
        monkeypatch.setattr(torch.cuda, name, fake)
    monkeypatch.setattr(torch.cuda, "memory_reserved", count().__next__)  # A byte for each graph.
    monkeypatch.setattr(graphs, "_stream", MagicMock())
    monkeypatch.setattr(graphs, "_CAPTURES", [])
    monkeypatch.setattr(torch, "empty", lambda *sizes, pin_memory=False, empty=torch.empty, **k: empty(*sizes, **k))
    return graphs.Graphs(torch.device("cpu"))


def test_replayed_graphs_give_the_plain_steps_fields_and_leave_earlier_ones_alone(engine):
    def run(engine):
        agent, steps = rough_agent(engine=engine), []
        for step, shot in enumerate(islice(Cutouts((96, 64)), 12)):
            steps.append(agent.step(shot.frame, time=step + (step > 8)))
            if step == 7:
                agent.teach("thing", 30, 30)
        return steps

    for replayed, plain in zip(run(engine), run(Engine(engine.device)), strict=True):
        for name in CATALOGUE:
            np.testing.assert_array_equal(replayed[name], plain[name], name)


def double(_, x):
    return 2 * x


def triple(_, x):
    return 3 * x


def test_graphs_are_destroyed_only_all_together_and_unused_ones_do_not_pile_up(engine, monkeypatch):
    monkeypatch.setattr(graphs, "_MOST_UNUSED", 3)
    for size in range(1, 20):
        x = torch.rand(size)
        doubled, tripled = engine.run(lambda x=x: (engine.call(double, x), engine.call(triple, x[:1])))
        assert torch.equal(doubled, 2 * x) and torch.equal(tripled, 3 * x[:1])
        assert len(graphs._CAPTURES) <= 6


def test_a_failed_capture_has_an_error_of_its_own(engine, monkeypatch):
    monkeypatch.setattr(torch.cuda, "graph", MagicMock(side_effect=RuntimeError("operation not permitted")))
    with pytest.raises(CaptureFailed, match=r"double.*plain.*not permitted"):
        engine.call(double, torch.ones(2))
