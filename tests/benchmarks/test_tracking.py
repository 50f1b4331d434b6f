"""The scorers for movers and walkers, and the whole agent on the generated crowd."""

from itertools import islice

import numpy as np
import pytest

from benchmarks import movers, walkers
from benchmarks.conditions import CONDITIONS, Take
from benchmarks.crowd import RATE, crowd
from ownflow.agent import Agent

HERE, THERE = (0, 0, 10, 10), (20, 0, 30, 10)


@pytest.mark.parametrize(
    ("guesses", "expected"),
    [
        ([{7: HERE, 8: THERE}] * 4, 1),
        ([{7: HERE, 8: THERE}] * 3 + [{8: HERE, 7: THERE}], 0.75),
        ([{7: HERE}] * 4, 2 / 3),
        ([{7: (0, 0, 10, 4)}, {}, {}, {}], 0),
    ],
    ids=["right", "swapped once", "one missed", "too small"],
)
def test_idf1(guesses, expected):
    assert walkers.idf1([{1: HERE, 2: THERE}] * 4, guesses) == pytest.approx(expected)


def test_a_ring_outside_the_truth_is_not_judged():
    truth = np.zeros((20, 20), np.uint8)
    truth[8:12, 8:12] = 1
    assert movers.judged(truth, np.ones((20, 20), bool)).tolist() == [[0, 400 - 64], [0, 16]]


def test_the_true_boxes_shake_with_the_frame():
    frame = np.zeros((60, 80, 3), np.uint8)
    frame[20:40, 30:50] = 255
    for take in CONDITIONS["shaking"](Take(n, n / 30, frame) for n in range(10)):
        rows, columns = np.nonzero(take.frame[..., 0] > 127)
        seen = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
        assert walkers.moved({1: (30, 20, 50, 40)}, take)[1] == pytest.approx(seen, abs=1)


def test_the_agent_follows_a_crowd_without_a_click(tmp_path):
    source = ((Take(n, n / RATE, frame), truth) for n, (frame, truth) in enumerate(islice(crowd(), 20)))
    scores = walkers.score(Agent("cpu", models=tmp_path), source, least=12)
    assert scores["ownflow"] > max(scores["MOG2"], 0.5)
