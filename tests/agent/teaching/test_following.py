"""One click with the real pretrained models, among things that look alike."""

import threading
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
import timm
import torch

from ownflow.agent import Agent
from ownflow.agent.models.trunk import load_trunk, standardise
from ownflow.agent.pretrained import TRUNK
from ownflow.agent.teaching.asking import _own_model
from ownflow.agent.teaching.prompting import overlap
from tests.rigs.server import without_click_model
from tests.rigs.waiting import wait_until

WIDTH, HEIGHT = 192, 128
WALL = cv2.GaussianBlur(np.random.default_rng(0).normal((150, 140, 125), 30, (HEIGHT, WIDTH, 3)), (0, 0), 1.5)


def cups(*places, screen=None):
    """Like cups with their tops at these places, and perhaps a screen before them. Returns a frame, and masks."""
    frame, masks = WALL.astype(np.uint8), []
    for x, y in places:
        masks.append(
            cv2.fillPoly(
                np.zeros((HEIGHT, WIDTH), np.uint8), [np.add([(-14, 0), (14, 0), (9, 36), (-9, 36)], (x, y))], 1
            )
            > 0
        )
        frame[masks[-1]] = (200, 40, 40)
        frame[masks[-1] & ((np.arange(HEIGHT)[:, None] - y) % 12 > 8)] = (240, 200, 60)
    if screen is not None:
        frame[:, max(screen - 22, 0) : max(screen + 22, 0)] = (30, 70, 150)
    return frame, masks


def test_the_trunk_is_timms():
    reference = timm.create_model(TRUNK.repository.removeprefix("timm/"), pretrained=True, features_only=True).eval()
    picture = torch.rand(1, 3, 64, 96, generator=torch.Generator().manual_seed(0))
    with torch.no_grad():
        torch.testing.assert_close(
            load_trunk(None)(picture), reference(standardise(picture))[1:4], atol=2e-3, rtol=1e-3
        )


def test_a_late_answer_replaces_the_rough_outline_and_no_step_waits_for_it():
    allowed, pool = threading.Event(), ThreadPoolExecutor(1)

    def answer(question):
        allowed.wait()
        return _own_model(None, torch.device("cpu")).answer(question)

    agent = Agent("cpu", plain=True, live=True, click_model=lambda question: pool.submit(answer, question))
    try:
        agent.step(cups((40, 50), (150, 50))[0], learn=False)
        cup = agent.teach("cup", 40, 54, wait=False)
        for x in range(42, 60, 2):
            fields = agent.step(cups((x, 50), (150, 50))[0], learn=False)
        assert agent.pending == 1 and fields["instances"][54, 58] == cup
    finally:
        allowed.set()
    wait_until(lambda: agent.refresh() and not agent.pending, "the final outline")
    fields, (clicked, other) = agent.refresh(), cups((58, 50), (150, 50))[1]
    assert overlap(fields["instances"] == cup, clicked) > 0.8
    # The kind is found in the one that never moved and was never clicked, and the wall is left alone.
    assert [found["label"] for found in fields.objects] == ["cup", "cup"]
    assert overlap(fields["labels"] == 1, clicked | other) > 0.7 and not agent.notices


def test_equal_inputs_give_equal_results_through_a_mend():
    def play():
        agent = Agent("cpu", plain=True)
        agent.step(cups((96, 50))[0], learn=False)
        cup = agent.teach("mine", 96, 60, by="instance", box=(80, 48, 112, 88))
        return [agent.step(cups((96, 50), screen=x)[0], learn=False)["instances"] == cup for x in range(50, 170, 8)]

    first = play()
    assert np.array_equal(first, play())
    assert min(map(np.count_nonzero, first)) < 200 and overlap(first[-1], cups((96, 50))[1][0]) > 0.8


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return without_click_model(tmp_path_factory.mktemp("following"))


def named(fields, masks):
    """The label that covers each mask, or None."""
    found = {thing["label"]: fields["instances"] == thing["id"] for thing in fields.objects}
    return [next((label for label, own in found.items() if overlap(own, mask) > 0.6), None) for mask in masks]


def test_three_like_cups_keep_three_names_and_a_restart_finds_them_where_they_were(models):
    agent, names = Agent("cpu", plain=True, models=models), ["a", "b", "c"]
    agent.step(cups((36, 20), (96, 20), (156, 20))[0], learn=False)
    ids = [
        agent.teach(name, x, 24, by="instance", box=(x - 15, 19, x + 15, 58))
        for name, x in zip(names, (36, 96, 156), strict=True)
    ]
    stored = agent.checkpoint()
    for k in range(1, 13):
        frame, masks = cups((36 + 4 * k, 20 + 5 * k), (96 - 4 * k, 20), (156, 20))
        fields = agent.step(frame, learn=False)
    assert named(fields, masks) == names and sorted(thing["id"] for thing in fields.objects) == ids

    again, (frame, masks) = Agent.restore(stored, "cpu", plain=True, models=models), cups((36, 20), (96, 20), (156, 20))
    assert again.lost == names and again.next_id > max(ids)
    for _ in range(16):
        fields = again.step(frame, learn=False)
    assert named(fields, masks) == names and not again.lost


def test_a_thing_that_leaves_is_lost_is_not_taken_for_its_twin_and_is_found_on_return(models):
    agent = Agent("cpu", plain=True, models=models)
    agent.step(cups((40, 40), (150, 40))[0], learn=False)
    agent.teach("twin", 150, 44, by="instance", box=(135, 39, 165, 78))
    mine = agent.teach("mine", 40, 44, by="instance", box=(25, 39, 55, 78))
    for x in range(35, -70, -5):
        fields = agent.step(cups((x, 40), (150, 40))[0], learn=False)
    assert agent.lost == ["mine"] and [thing["label"] for thing in fields.objects] == ["twin"]
    for x in range(-10, 80, 5):
        frame, masks = cups((x, 80), (150, 40))
        fields = agent.step(frame, learn=False)
    assert not agent.lost and overlap(fields["instances"] == mine, masks[0]) > 0.6


def test_with_no_models_it_teaches_all_the_same_and_says_what_is_missing(tmp_path):
    agent, (frame, (mask,)) = Agent("cpu", plain=True, models=tmp_path), cups((96, 50))
    agent.step(frame)
    cup = agent.teach("cup", 96, 54)
    assert agent.step(frame)["instances"][54, 96] == cup
    assert [name in " ".join(agent.notices) for name in ("mobilenetv3", "sam2.1", "ownflow models")] == [True] * 3
    assert overlap(agent.outline(96, 54, box=(81, 49, 111, 88)), mask) > 0.7


def test_from_scratch_no_model_is_used_even_after_a_restart():
    agent = Agent("cpu", pretrained=False, plain=True, click_model=pytest.fail)
    agent = Agent.restore(agent.checkpoint(), "cpu", plain=True, click_model=pytest.fail)
    agent.step(cups((96, 50))[0])
    agent.teach("cup", 96, 54)
    assert agent.trunk is None and not agent.notices


def test_a_thing_at_rest_has_its_first_outline_again_once_someone_has_passed(models):
    agent = Agent("cpu", plain=True, models=models)
    agent.step(cups((96, 50))[0], learn=False)
    cup = agent.teach("cup", 96, 54, box=(81, 49, 111, 88))
    first = agent.refresh()["instances"] == cup
    for x in range(40, 170, 8):
        fields = agent.step(cups((96, 50), screen=x)[0], learn=False)
    assert first.any() and np.array_equal(fields["instances"] == cup, first)
