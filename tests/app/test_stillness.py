"""Which frames of a still scene are stepped."""

import cv2
import numpy as np
import pytest

from ownflow.app.sources import Frame
from ownflow.app.worker.stillness import Stillness

WALL = cv2.resize(np.random.default_rng(0).uniform(60, 160, (18, 24, 3)), (160, 120), interpolation=cv2.INTER_CUBIC)


def play(paint, seconds, fps=30, noise=2, ignored=()):
    """For each frame, the numbers of those that are stepped when it comes. `paint` changes a copy of the wall."""
    stillness, random, stepped = Stillness(), np.random.default_rng(1), []
    for index in range(seconds * fps):
        paint(image := WALL + noise * random.standard_normal(WALL.shape, np.float32), index)
        frame = Frame(image.clip(0, 255).astype(np.uint8), (160, 120), index / fps, index)
        stepped.append([(int(due.frame.captured_at), due.skipped) for due in stillness.sift(frame, ignored)])
    assert sum(1 + skipped for each in stepped for _, skipped in each) == max(i for s in stepped for i, _ in s) + 1
    return [[index for index, _ in each] for each in stepped]


def share(stepped):
    return sum(map(len, stepped)) / len(stepped)


@pytest.mark.parametrize(("fps", "noise"), [(30, 2), (30, 8), (5, 2)])
def test_a_still_scene_is_stepped_seldom_but_at_least_every_two_seconds(fps, noise):
    later = play(lambda *_: None, 16, fps, noise)[6 * fps :]
    assert share(later) <= 0.1
    assert np.diff([index for each in later for index in each]).max() <= 2 * fps + 1


def test_the_first_frame_in_which_a_small_faint_thing_moves_is_stepped_with_the_one_before():
    def paint(image, index):
        x = 50 + max(index - 199, 0)
        image[61:67, x : x + 6] = WALL[64, 53] + 60

    stepped = play(paint, 8)
    assert share(stepped[100:200]) < 0.1 and stepped[200] == [199, 200]
    assert stepped[201:] == [[index] for index in range(201, 240)]


@pytest.mark.parametrize(("levels", "wakes"), [(12, False), (-60, True)])
def test_the_exposure_is_no_motion_but_the_light_going_out_is(levels, wakes):
    def paint(image, index):
        image += levels * (index >= 100)

    assert (100 in play(paint, 4)[100]) == wakes


def test_a_burned_in_clock_costs_little_and_nothing_once_it_is_ignored():
    def paint(image, index):
        image[4:12, 4:12] = 255 * (index // 30 % 2)

    assert share(play(paint, 8)[90:]) <= 2 / 30
    assert max(map(len, play(paint, 8, ignored=[(0, 0, 0.1, 0.12)]))) == 1
