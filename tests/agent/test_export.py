import json
from itertools import islice

import numpy as np
import pytest
from onnxruntime import InferenceSession

from ownflow.agent import Agent
from ownflow.agent.export import OUTPUTS, export_onnx
from ownflow.agent.scenes import Cutouts
from tests.rigs.agents import rough_agent

SIZE = 124, 90


def test_onnx_runtime_gives_the_fields_that_the_agent_does(tmp_path):
    agent, shots = rough_agent(plain=True), list(islice(Cutouts(SIZE), 4))
    for shot in shots[:2]:
        agent.step(shot.frame)
    agent.teach("that one", 5, 5, by="instance")
    agent.teach("thing", *np.median(np.argwhere(shot.masks == shot.masks.max()), 0)[::-1])
    export_onnx(agent, path := tmp_path / "model.onnx", SIZE)
    assert str(tmp_path.parent).encode() not in path.read_bytes() and b"site-packages" not in path.read_bytes()

    session, previous, frame = InferenceSession(path), shots[2].frame, shots[3].frame
    theirs = dict(zip(OUTPUTS, session.run(OUTPUTS, {"frame": frame, "previous": previous}), strict=True))
    assert json.loads(session.get_modelmeta().custom_metadata_map["labels"]) == ["background", "that one", "thing"]
    agent.cut()
    agent.step(previous, learn=False)
    of_two = agent.step(frame, learn=False)
    agent.cut()
    of_one = agent.step(frame, learn=False)
    for name in OUTPUTS[:-1]:
        ours = (of_two if name in ("flow", "confidence") else of_one)[name]
        assert (theirs[name].shape, theirs[name].dtype) == (ours.shape, ours.dtype)
        assert np.abs(theirs[name] - ours).mean() < 0.01 * ours.std(), name
    labels = of_one.named.reading.read([2])
    assert labels.any() and theirs["labels"].dtype == np.uint8
    assert np.count_nonzero(theirs["labels"] != labels) < 0.02 * np.count_nonzero(labels)


def test_a_size_that_no_agent_takes_is_named(tmp_path):
    with pytest.raises(ValueError, match="40×90"):
        export_onnx(Agent("cpu", pretrained=False), tmp_path / "model.onnx", (40, 90))
