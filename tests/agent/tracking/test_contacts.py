"""Contacts in scripted scenes, from their true flow and the real tracker."""

import numpy as np
import pytest

from benchmarks import encounters
from benchmarks.encounters import PAN, Take
from ownflow.agent.scenes import looks
from ownflow.agent.tracking.contacts import Contacts
from ownflow.agent.tracking.tracks import Tracker

PAIR = looks.ladybird, looks.lime


def watch(cast, take, pan=0j, transport="eq16"):
    """Each frame's shot, tracking and handling."""
    tracker, seen = Tracker(), []
    contacts = Contacts(tracker)
    for shot in encounters.play(cast, [take], 0, pan):
        tracking = tracker.update(shot.frame, shot.flow, 1 / 30, contacts.carry(shot.frame, shot.flow, {}))
        seen.append((shot, tracking, contacts.update(tracking, 1 / 30, transport)))
    return seen


def script(start, *legs):
    """Each leg is a number of frames, and each thing's velocity in them."""
    return Take(np.array(start) + np.cumsum([velocities for frames, *velocities in legs for _ in range(frames)], 0))


def kinds(seen):
    return list(dict.fromkeys(contact.kind for *_, handling in seen for contact in handling.contacts))


def psi(handling, shot, thing):
    cells = shot.masks[::2, ::2] == thing
    return max((imprint.value * imprint.where[cells].mean() for imprint in handling.imprints), default=0)


def overlap(a, b):
    return (a & b).sum() / (a | b).sum()


@pytest.mark.parametrize("pan", [0j, PAN])
def test_the_struck_twin_is_marked_and_the_one_that_was_only_passed_is_not(pan):
    seen = watch(PAIR * 2, encounters.twins(np.random.default_rng(1)), pan)
    shot, _, handling = seen[-1]
    assert kinds(seen) == ["pushes"]
    assert psi(handling, shot, 2) > 0.35 > psi(handling, shot, 1) > 0.1
    assert psi(handling, shot, 3) == psi(handling, shot, 4) == 0


def test_eq_15_leaves_the_mark_behind_in_a_pan_where_eq_16_keeps_it_on_the_thing():
    take, found = encounters.twins(np.random.default_rng(1)), {}
    for law in ("eq15", "eq16"):
        shot, _, handling = watch(PAIR * 2, take, PAN, law)[-1]
        found[law] = psi(handling, shot, 2)
    assert found["eq15"] < 0.7 * found["eq16"]


def test_a_carrier_and_a_load_that_had_never_moved_are_two_tracks():
    seen = watch(PAIR, script([-100 + 40j, 40j], (3, 0, 0), (20, 3, 0), (8, 0, 0), (25, -2j, -2j)))
    shot, tracking, handling = seen[-1]
    (contact,) = handling.contacts
    assert contact.kind == "carries"
    assert overlap(tracking.instances == contact.track, shot.masks == 2) > 0.7
    assert overlap(tracking.instances == contact.other, shot.masks == 1) > 0.6
    (cause,) = (cause for *_, handling in seen for cause in handling.causes)
    assert cause.thing.sum() == pytest.approx((shot.masks == 2).sum() / 4, rel=0.35)


def test_a_thing_that_is_brought_in_and_left_was_set_down():
    legs = (3, 0, 0, 0), (32, 3, 3, 3), (6, 0, 0, 0), (30, -3, -3, 0)
    seen = watch([looks.ladybird, *PAIR], script([-260, -222, -184], *legs))
    assert kinds(seen) == ["sets down"]
    at_rest = [cause for *_, handling in seen for cause in handling.causes][-1]
    assert overlap(at_rest.thing, seen[-1][0].masks[::2, ::2] == 3) > 0.7


@pytest.mark.parametrize(
    "take",
    [
        script([-90, 10j], (12, 0, 0), (50, 3, 0)),
        script([-90 - 20j, -90 + 20j], (12, 0, 0), (40, 3, 3)),
        script([-100, 0], (3, 0, 0), (20, 3, 0), (12, 0, 0), (20, 0, 2.5j)),
    ],
    ids=["passing behind", "side by side", "leaving by itself"],
)
def test_overlap_in_the_picture_is_no_contact(take):
    assert not any(handling.imprints or handling.causes for *_, handling in watch(PAIR, take))
