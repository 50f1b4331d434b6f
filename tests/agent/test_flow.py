"""How far the flow reaches, and what `confidence` says of it."""

import numpy as np
import pytest

from benchmarks import streams
from ownflow.agent import Agent
from ownflow.agent.inference.clock import Clock


def fields_of(previous, current):
    agent = Agent("cpu")
    agent.step(previous, learn=False)
    return agent.step(current, learn=False)


@pytest.mark.parametrize("size", [(320, 128), (720, 200), (200, 720)])
def test_a_pan_of_a_fifth_of_the_longer_side_is_found_at_any_size(size):
    previous, current, shift, scored = streams.pan(sorted(size, reverse=True), 0.2, seed=0)
    if size[0] < size[1]:
        previous, current, shift, scored = previous.swapaxes(0, 1), current.swapaxes(0, 1), shift[::-1], scored.T
    np.testing.assert_allclose(np.median(fields_of(previous, current)["flow"][scored], 0), shift, atol=0.2)


@pytest.mark.parametrize("size", [(320, 160), (640, 256)])
def test_a_thing_that_jumps_a_fifth_of_the_width_over_a_still_scene_is_found(size):
    previous, current, shift, scored = streams.thing(size, 0.2, seed=1)
    flow = fields_of(previous, current)["flow"]
    np.testing.assert_allclose(np.median(flow[scored], 0), shift, atol=0.2)
    assert np.median(np.abs(flow[~scored])) < 0.02


def test_confidence_is_low_where_the_background_was_hidden_or_nothing_can_be_matched():
    previous, current, shift, thing = streams.thing((256, 192), 0.05, seed=0)
    uncovered = np.roll(thing, -shift, (1, 0)) & ~thing
    trust = fields_of(previous, current)["confidence"]
    assert trust[uncovered[2::4, 2::4]].mean() < 0.75 < 0.9 < np.median(trust)
    blank = np.random.default_rng(0).normal(128, 2, (2, 192, 256, 3)).astype(np.uint8)
    assert np.median(fields_of(*blank)["confidence"]) < 0.7
    assert not Agent("cpu").step(current, learn=False)["confidence"].any()


def test_dropping_the_least_trusted_fifth_halves_the_error():
    before, now = (shot for shot, _ in zip(streams.plain(), range(2), strict=False))
    fields = fields_of(before.frame, now.frame)
    errors, trust = np.linalg.norm(fields["flow"] - now.flow, axis=2), np.kron(fields["confidence"], np.ones((4, 4)))
    assert errors[trust > np.quantile(trust, 0.2)].mean() < errors.mean() / 2


def test_frames_left_out_on_purpose_do_not_change_the_usual_step():
    clock = Clock()
    for second in range(40):
        clock.interval(second, follows=True, skipped=29)
    assert clock.interval(39 + 1 / 30, follows=True) == 1
