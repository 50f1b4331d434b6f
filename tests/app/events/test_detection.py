from typing import get_args

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ownflow.agent.tracking import causes
from ownflow.app.errors import UserError
from ownflow.app.events.detection.detector import Detector
from ownflow.app.events.detection.outages import Outages
from ownflow.app.events.messages import Counted, Ended, Rules, Started
from ownflow.app.events.settings import WatchSettings
from ownflow.app.events.zones import Zone, parse_zones
from tests.rigs.scripted import observation, scenery, track

DOOR = Zone(name="door", points=[(0.5, 0.25), (0.5, 0.75)])  # Downwards, so its left is the picture's right.
PORCH = Zone(name="porch", points=[(0.5, 0), (1, 0), (1, 1), (0.5, 1)])
BOX = (40, 30, 60, 70)
HANDLING = dict(zip(get_args(causes.Kind), ["pushed", "picked up", "set down"], strict=True))


class Run:
    def __init__(self, *zones, rate=10, **settings):
        self.rules = Rules(WatchSettings(**settings), zones)
        self.detector, self.rate, self.time, self.updates = Detector(self.rules), rate, 0.0, []

    def play(self, seconds, picture=None, **found):
        for _ in range(max(round(seconds * self.rate), 1)):
            self.updates += self.detector.update(observation(self.time, picture, **found))
            self.time += 1 / self.rate
        return self

    def walk(self, xs, **about):
        for x in xs:
            self.play(0, tracks=[track(x, **about)])
        return self

    def exempt(self, *usual):
        self.updates += self.detector.configure(Rules(self.rules.settings, self.rules.zones, usual))

    def events(self, phase=Started):
        return [update.event for update in self.updates if isinstance(update, phase)]


def change(kind="left", seconds=20, key=1, box=BOX):
    return {"kind": kind, "key": key, "box": box, "track": None, "seconds": seconds}


def oddity(score=2.0, reason="faster than usual"):
    return {"box": BOX, "score": score, "reason": reason, "signature": [reason, score]}


def test_a_crossing_names_the_side_it_goes_to_as_a_walker_along_the_line_sees_it():
    across = Zone(name="across", points=[(0, 0.5), (1, 0.5)])
    run = Run(DOOR, across).walk([*range(60, 100, 4), *range(100, 60, -4)], y=70)
    for y in range(70, 40, -4):
        run.walk([60], y=y)
    found = [(event.zone, event.direction) for event in run.events()]
    assert found == [("door", "left"), ("door", "right"), ("across", "left")]
    assert all(event.end == event.start and event.track == 1 for event in run.events())


def test_jitter_on_a_line_a_walk_around_its_end_and_a_cut_are_no_crossings():
    assert not Run(DOOR).walk([70, 75, *[79, 81] * 20, 75, 70]).events()
    assert not Run(DOOR).walk(range(60, 100, 4), y=10).events()
    assert not Run(DOOR).walk([70] * 3).play(0, tracks=[track(90)], cut=True).walk([90] * 3).events()


def test_a_track_crosses_while_briefly_hidden_but_not_by_turning_up_far_away():
    assert len(Run(DOOR).walk([66, 70]).play(1).walk([95, 99]).events()) == 1
    assert not Run(DOOR).walk([150, 155]).play(1).walk([20, 24]).events()


@settings(max_examples=30)
@given(st.lists(st.integers(-6, 6), max_size=60))
def test_crossings_of_any_path_alternate_and_add_up_to_where_it_ends(strides):
    xs = [66, 68, 70, *(70 + np.cumsum(strides))]
    run = Run(DOOR).walk([*xs, *np.arange(xs[-1], 100, 3)])
    directions = [event.direction for event in run.events()]
    assert directions == ["left", "right"] * (len(directions) // 2) + ["left"]


def test_a_zone_with_labels_counts_only_those():
    run = Run(Zone(name="door", points=DOOR.points, labels=["Cat"]))
    for number, label in enumerate([None, "dog", "cat"], 1):
        run.walk(range(60, 100, 4), number=number, label=label)
    assert [event.label for event in run.events() if event.kind == "crossed"] == ["cat"]


def test_a_visit_to_an_area_is_one_event_despite_jitter_and_lost_frames():
    run = Run(PORCH).walk([70, 75, *[81, 79] * 10]).play(1).walk([90] * 5)
    assert run.detector.occupancy == {"porch": 1}
    left_at = run.time
    run.walk([60] * 30)
    ((start,), (end,)) = run.events(), run.events(Ended)
    assert (start.kind, start.zone, start.start, start.end) == ("inside", "porch", pytest.approx(0.2), None)
    assert end.end == pytest.approx(left_at - 0.1)
    assert run.detector.occupancy == {}


def test_a_named_thing_is_seen_once_however_its_track_flickers():
    run = Run().play(0, tracks=[track(20, label="cup")]).play(2)
    assert not run.updates
    for number in range(1, 5):
        run.play(1, tracks=[track(20, number=number, label="cup"), track(50, number=9)]).play(2)
    assert [(event.kind, event.label) for event in run.events()] == [("seen", "cup")]
    assert len(run.play(6).events(Ended)) == 1


def test_a_slow_camera_keeps_an_event_going_and_a_gap_in_a_recording_ends_it():
    cup = [track(20, label="cup")]
    run = Run(rate=0.1).play(30, tracks=cup).play(10).play(20, tracks=cup)
    assert (len(run.events()), run.events(Ended)) == (1, [])
    assert run.play(0, tracks=cup, cut=True).events(Ended)[0].end == 50


@pytest.mark.parametrize(("kind", "wait"), [("left", 15), ("taken", 5)])
def test_a_change_is_reported_once_it_has_lasted(kind, wait):
    run = Run(rate=2)
    for age in range(60):
        run.play(0, changes=[change(kind, age / 2)])
    (event,) = run.events()
    assert (event.kind, event.start, event.since, event.box) == (kind, wait, 0, BOX)
    assert run.detector.interrupt() == []
    assert run.play(6).events(Ended)[0].end == 29.5


def test_a_change_counts_only_once_nobody_stands_over_it_and_then_whoever_passes():
    someone = track(50) | {"box": (30, 10, 70, 110)}
    assert not Run().play(5, changes=[change()], tracks=[someone]).play(1, changes=[change()]).play(3).events()
    assert not Run().play(5, changes=[change(box=(40, 30, 60, 32))]).events()
    assert Run().play(0, changes=[change()], tracks=[someone | {"box": BOX}]).events()
    run = Run().play(1, changes=[change()], tracks=[someone]).play(3, changes=[change()])
    assert (len(run.play(8, changes=[change()], tracks=[someone]).events()), run.events(Ended)) == (1, [])


@pytest.mark.parametrize(("kind", "words"), HANDLING.items())
def test_handling_names_both_tracks_and_what_was_done(kind, words):
    contact = {"track": 1, "other": 2, "kind": kind, "score": 0.8, "box": BOX}
    run = Run().play(0.2, tracks=[track(20, label="cup")], contacts=[contact]).play(1).play(0.2, contacts=[contact])
    (event,) = run.events()
    assert (event.kind, event.track, event.other, event.describe()) == ("handled", 1, 2, f"cup was {words}")


def test_an_oddity_ends_with_its_highest_score_and_the_strongest_and_last_signature_of_each_reason():
    run = Run().play(1, oddities=[oddity()]).play(1).play(1, oddities=[oddity(5.0)]).play(1, oddities=[oddity(4.0)])
    (event,) = run.play(1, oddities=[oddity(3.0, "new here")]).play(4).events(Ended)
    assert (event.kind, event.score, event.reason) == ("unusual", 5, "faster than usual")
    assert set(map(tuple, event.signatures.values())) == {("faster than usual", n) for n in (4, 5)} | {("new here", 3)}


def test_what_is_usual_is_not_reported_until_that_is_undone():
    here, there = change(), change(key=2, box=(100, 30, 120, 70))
    run = Run().play(1, changes=[here])
    run.exempt(*run.events())
    assert len(run.events(Ended)) == 1
    again = change(key=3, box=(42, 32, 62, 72))
    run.play(1, changes=[again, there, change("taken", key=4)])
    assert [(event.kind, event.box) for event in run.events()[1:]] == [("left", there["box"]), ("taken", BOX)]
    run.exempt()
    assert run.play(1, changes=[again]).events()[-1].box == again["box"]


def test_usual_crossings_and_visits_are_still_counted():
    run = Run(DOOR, PORCH).walk(range(60, 120, 4))
    run.exempt(*run.events())
    run.updates.clear()
    run.walk(range(60, 120, 4), number=2)
    assert (run.events(), len(run.events(Counted)), run.detector.occupancy) == ([], 1, {"porch": 1})
    assert [event.direction for event in run.walk(range(120, 60, -4), number=2).events()] == ["right"]


def noisy(level):
    return np.random.default_rng(0).normal(level, 2, scenery().shape).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize(
    ("picture", "reason"),
    [(noisy(90), "covered"), (noisy(5), "in the dark"), (noisy(250), "blinded"), (scenery(1), "turned away")],
)
def test_a_lost_view_is_one_event_and_raises_no_other(picture, reason):
    run = Run(rate=4).play(5).play(10, picture, oddities=[oddity()], changes=[change()]).play(5)
    (event,) = run.events(Ended)
    assert (event.kind, event.reason, event.start, event.end, len(run.events())) == ("blocked", reason, 5, 14.75, 1)


def test_a_turned_camera_settles_on_its_new_view_but_a_covered_one_never():
    assert Run(rate=2).play(5).play(40, scenery(1)).events(Ended)
    assert not Run(rate=2).play(5).play(100, noisy(90)).events(Ended)


def test_light_a_passer_by_and_a_moving_camera_do_not_block_the_view():
    half = scenery().copy()
    half[:, :200] = 60
    run = Run(rate=4).play(5).play(5, scenery() // 5).play(5, 255 - scenery()).play(5, half).play(1, noisy(90))
    assert not run.play(3).events()
    run = Run(rate=4)
    for shift in range(60):
        run.play(0, np.roll(scenery(), 7 * shift, 1))
    assert not run.events()


def test_before_a_plain_wall_someone_who_leaves_blocks_nothing_but_darkness_does():
    sitter = noisy(150)
    sitter[:, 100:220] = scenery()[:, 100:220]
    run = Run(rate=2).play(20, sitter).play(20, noisy(150))
    assert not run.events()
    assert [event.reason for event in run.play(5, noisy(5)).events()] == ["in the dark"]


def test_a_camera_that_comes_and_goes_is_offline_once():
    outages, updates = Outages(expected=True), []
    for second, mark in enumerate("..+++-+++------+---++--+++++++"):
        outages.report({".": "starting", "+": "running", "-": "reconnecting"}[mark], "no answer", second)
        updates += filter(None, [outages.update(second)])
    assert [(update.event.start, update.event.end) for update in updates] == [(9, None), (9, 23)]
    assert outages.online


def test_an_outage_waits_for_the_last_pictures_but_not_for_ever():
    outages = Outages(expected=True)
    outages.report("reconnecting", None, 0)
    assert outages.update(5, awaiting_pictures=True) is None
    assert outages.update(10, awaiting_pictures=True).event.start == 0


def test_a_browser_that_has_never_shared_is_not_lost():
    outages = Outages(expected=False)
    outages.report("reconnecting", None, 0)
    assert outages.update(100) is None


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["door"], "NAME=x,y,x,y"),
        (["door=0,0,1"], "NAME=x,y,x,y"),
        (["=0,0,1,1"], "not empty"),
        (["door=160,0,160,240"], "less than or equal to 1"),
        (["door=0,0,nan,1"], "finite"),
        (["door=.5,.5,.5,.5"], "must differ"),
        (["yard=0,0,.5,.5,1,1"], "one line"),
        (["door=0,0,1,1", "door=0,1,1,0"], "2 zones are called 'door'"),
    ],
)
def test_a_bad_zone_is_refused_with_its_cause(arguments, cause):
    with pytest.raises(UserError, match=cause):
        parse_zones(arguments)
