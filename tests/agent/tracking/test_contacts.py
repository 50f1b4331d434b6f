"""Contacts in scripted scenes: from their true flow and the real tracker, and then through an agent."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks import encounters
from benchmarks.controls import at_pixels, average_precision, strength
from benchmarks.encounters import PAN, Take
from ownflow.agent import Agent, Checkpoint
from ownflow.agent.scenes import looks
from ownflow.agent.tracking.bodies import Body
from ownflow.agent.tracking.contacts import Contacts
from ownflow.agent.tracking.interaction import Mark
from ownflow.agent.tracking.tracks import Tracker

PAIR = looks.ladybird, looks.lime


def watch(cast, take, pan=0j):
    """Each frame's shot, tracking and handling."""
    tracker, seen = Tracker(), []
    contacts = Contacts(tracker)
    for shot in encounters.play(cast, [take], 0, pan):
        tracking = tracker.update(shot.frame, shot.flow, 1 / 30, contacts.carry(shot.frame, shot.flow, {}))
        seen.append((shot, tracking, contacts.update(tracking, 1 / 30)))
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


def test_the_struck_twin_is_marked_in_a_pan_and_the_one_that_was_only_passed_is_not():
    seen = watch(PAIR * 2, encounters.twins(np.random.default_rng(1)), PAN)
    shot, _, handling = seen[-1]
    assert kinds(seen) == ["pushes"]
    assert psi(handling, shot, 2) > 0.35 > psi(handling, shot, 1) > 0.1
    assert psi(handling, shot, 3) == psi(handling, shot, 4) == 0


@pytest.mark.parametrize(("transport", "travel"), [("eq16", 15), ("eq15", 15 - 10)])
def test_a_mark_fades_and_travels_with_its_thing_by_eq_16_or_with_the_difference_by_eq_15(transport, travel):
    mask, mark = np.zeros((20, 40), bool), Mark()
    mask[5:10, 5:10] = True
    thing, other = (Body(mask, np.zeros((20, 40, 3), np.uint8)) for _ in range(2))
    mark.advance(thing, other, 1, 0.2, transport)
    thing.velocity, other.velocity = 3, 2
    for _ in range(5):
        thing.offset += thing.velocity
        mark.advance(thing, other, 0, 0.2, transport)
    imprint = mark.imprint(thing, other)
    assert imprint.value == pytest.approx(0.5, abs=0.01)
    assert np.array_equal(imprint.where, np.roll(mask, travel, 1))


def test_a_carrier_and_a_load_that_had_never_moved_are_two_tracks():
    seen = watch(PAIR, script([-100 + 40j, 40j], (3, 0, 0), (20, 3, 0), (8, 0, 0), (25, -2j, -2j)))
    shot, tracking, handling = seen[-1]
    (contact,) = handling.contacts
    assert contact.kind == "carries"
    assert overlap(tracking.instances == contact.track, shot.masks == 2) > 0.7
    assert overlap(tracking.instances == contact.other, shot.masks == 1) > 0.6
    loads = {id(shot.frame): shot.masks[::2, ::2] == 2 for shot, *_ in seen}
    causes = [cause for *_, handling in seen for cause in handling.causes]
    assert min(overlap(cause.thing, loads[id(cause.sight.picture)]) for cause in causes) > 0.6


def test_a_thing_that_is_brought_in_and_left_was_set_down():
    legs = (3, 0, 0, 0), (32, 3, 3, 3), (6, 0, 0, 0), (30, -3, -3, 0)
    seen = watch([looks.ladybird, *PAIR], script([-260, -222, -184], *legs))
    assert kinds(seen) == ["sets down"]
    at_rest = [cause for *_, handling in seen for cause in handling.causes][-1]
    assert overlap(at_rest.thing, seen[-1][0].masks[::2, ::2] == 3) > 0.7


@pytest.mark.parametrize(
    ("before", "after", "found"),
    [(0, 1, ["sets down"]), (1, 0, ["carries"]), (1, 1, [])],
    ids=["left", "taken", "kept"],
)
def test_a_thing_that_comes_or_goes_under_a_larger_one_was_handled_by_it(before, after, found):
    rng, causes, block = np.random.default_rng(0), [], np.s_[40:56, 72:88]
    table, hand = (rng.integers(low, low + 20, (96, 160, 3), np.uint8) for low in (40, 190))
    contacts = Contacts(tracker := Tracker())
    for left in range(-72, 230, 6):
        frame, flow, columns = table.copy(), np.zeros((96, 160, 2), np.float32), slice(max(left, 0), max(left + 60, 0))
        if before if left < 50 else after:
            frame[block] = 230, 30, 30
        frame[20:76, columns], flow[20:76, columns, 0] = np.roll(hand, left, 1)[20:76, columns], 6
        tracking = tracker.update(frame, flow, 1 / 30, contacts.carry(frame, flow, {}))
        causes += contacts.update(tracking, 1 / 30).causes
    assert [cause.kind for cause in causes] == 2 * found
    if found:
        assert causes[0].actor.sum() > 500
        assert causes[1].thing[20:28, 36:44].mean() > 0.9 and causes[1].thing.sum() < 130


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


def cropped(shot):
    """The middle of the table, which costs an agent less."""
    return replace(shot, frame=shot.frame[72:168, 64:256], masks=shot.masks[72:168, 64:256])


def test_an_agent_reports_a_push_and_then_knows_the_pushed_kind_in_a_still_picture(tmp_path):
    agent, cast, contacts = Agent("cpu", models=tmp_path), [*PAIR, looks.button], []
    take = script([-75, -5, 70 + 22j], (4, 0, 0, 0), (10, 3, 0, 0), (10, 3, 3, 0))
    for shot in map(cropped, encounters.play(cast, [take], 0)):
        contacts += (fields := agent.step(shot.frame)).contacts
    ladybird, lime = (np.median(fields["instances"][shot.masks == thing]) for thing in (1, 2))
    assert {(c["kind"], c["track"], c["other"]) for c in contacts} == {("pushes", lime, ladybird)}
    marks = [strength(at_pixels(fields["interaction"], shot), shot.masks == thing) for thing in (2, 1, 3)]
    assert marks[0] > 0.6 and 0.41 > marks[1] > 0.1 and marks[2] < 0.05

    for _ in range(150):
        agent.step(shot.frame)
    agent = Agent.restore(Checkpoint.from_bytes(agent.checkpoint().to_bytes()), "cpu", models=tmp_path)
    shot = cropped(next(encounters.play(cast, [Take(np.array([[60, -60 + 10j, 0]]))], 0)))
    fields = agent.step(shot.frame, learn=False)
    affordance, roles = (at_pixels(fields[name], shot) for name in ("affordance", "roles"))
    assert strength(affordance, shot.masks == 2) > 0.3 + max(strength(affordance, shot.masks == k) for k in (0, 1, 3))
    assert [roles[shot.masks == thing].mean(0).argmax() for thing in (1, 2)] == [0, 1]
    assert not fields.contacts and not fields["interaction"].any()


def test_average_precision_takes_equal_scores_together():
    truth = np.array([True, False, True, False])
    assert average_precision(np.array([4, 3, 2, 1]), truth) == pytest.approx((1 + 2 / 3) / 2)
    assert average_precision(np.ones(4), truth) == 0.5
