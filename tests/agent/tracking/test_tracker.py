"""Tracks of coloured squares on a grey ground, with exact movers and flow."""

import numpy as np

from ownflow.agent.tracking.regions import Mover
from ownflow.agent.tracking.tracker import NO_TRACK, Tracker

RED, BLUE = (220, 30, 30), (30, 30, 220)


def show(tracker, *squares, joined=False):
    """Each square is a colour, a left edge and the cells that it has just moved right. Returns the followed ones."""
    colours, travel, shares = np.full((3, 20, 80), 120, np.int16), np.zeros((2, 20, 80), np.float32), []
    for colour, left, step in squares:
        box = np.s_[..., 6:14, left : left + 8]
        colours[box], travel[0][box] = np.array(colour)[:, None, None], step
        if step:
            shares.append(np.zeros((20, 80), np.float32))
            shares[-1][box] = 1
    movers = [Mover(share, share > 0, np.array([4.0, 0]), 4.0) for share in ([sum(shares)] if joined else shares)]
    followed = tracker.follow(movers, colours, travel)
    lefts = followed.movers.any(1).argmax(1)
    return {int(left): track for left, track in zip(lefts, followed.tracks, strict=True) if track != NO_TRACK}


def walked(colour=RED, start=0, others=(), tracker=None):
    """A tracker that has seen a square move ten cells, and that square's track."""
    tracker = tracker or Tracker(np.random.default_rng(0))
    tracks = {show(tracker, *others, (colour, left, 1))[left] for left in range(start + 1, start + 11)}
    assert len(tracks) == 1
    return tracker, tracks.pop()


def test_a_thing_keeps_its_track_through_a_long_rest():
    tracker, track = walked()
    assert all(show(tracker, (RED, 10, 0)) == {10: track} for _ in range(200))
    assert show(tracker, (RED, 11, 1)) == {11: track}


def test_a_thing_that_vanishes_leaves_no_track_on_the_ground():
    tracker, _ = walked()
    assert show(tracker) == {}


def test_a_twitch_is_not_followed_at_rest():
    tracker = Tracker(np.random.default_rng(0))
    assert show(tracker, (RED, 1, 1))
    assert show(tracker, (RED, 1, 0)) == {}


def test_two_things_stay_two_while_one_pushes_the_other():
    tracker, blue = walked(BLUE, 8)
    _, red = walked(RED, 0, [(BLUE, 18, 0)], tracker)
    for left in range(11, 20):
        assert show(tracker, (RED, left, 1), (BLUE, left + 8, 1), joined=True) == {left: red, left + 8: blue}


def test_a_resting_thing_outlasts_a_passer_by():
    tracker, blue = walked(BLUE, 20)
    for _ in range(5):
        show(tracker, (BLUE, 30, 0))
    for left in range(1, 45):
        found = show(tracker, (BLUE, 30, 0), (RED, left, 1))
    assert found[30] == blue != found[44]
