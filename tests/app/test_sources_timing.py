"""Clocks and working sizes, on cases that can be worked by hand."""

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ownflow.app.errors import UserError
from ownflow.app.pipeline import sizing_for
from ownflow.app.sources.pulse import FIRST_WAIT, STALL, Pulse
from ownflow.app.sources.timing import Backlog, Pacer, Thinner, Timeline


def times(stamps, arrivals=None):
    timeline = Timeline(0.1)
    return [timeline.advance(*pair) for pair in zip(stamps, arrivals or [None] * len(stamps), strict=True)]


def test_timestamps_count_for_more_than_the_nominal_rate_or_arrival():
    assert times([5, 5.5, 5.6, 8]) == pytest.approx([0, 0.5, 0.6, 3])
    assert times([5, 5.1, 5.2], arrivals=[0, 0.9, 0.9]) == pytest.approx([0, 0.1, 0.2])


@pytest.mark.parametrize("stamps", [[0, 0.1, 0.1, 0.2], [0, 0.1, 1e9, 1e9 + 0.1], [7, 7.1, 0, 0.1], [None] * 4])
def test_a_repeat_a_jump_or_a_missing_stamp_counts_as_one_usual_step(stamps):
    assert times(stamps) == pytest.approx([0, 0.1, 0.2, 0.3])


@pytest.mark.parametrize(
    ("stamps", "cuts"),
    [
        ([0, 0.1, 60.1, 60.2, 120.2], [2, 4]),
        ([0, 0.1, 1.0, 1.1, 1.1], []),
        ([0, 60, 120, 180], [1]),
        ([50, 50.1, 0, 0.1], [2]),
    ],
    ids=["gaps", "a stutter", "a time-lapse", "two recordings joined"],
)
def test_a_gap_is_a_cut_and_a_slow_rate_is_not(stamps, cuts):
    timeline = Timeline(0.1)
    assert [index for index, stamp in enumerate(stamps) if timeline.advance(stamp) and timeline.jumped] == cuts


@given(st.sampled_from([5, 10, 25, 30]), st.floats(0.5, 60), st.randoms(use_true_random=True))
def test_thinning_gives_the_lower_of_two_rates_despite_jitter(rate, fps, random):
    thinner = Thinner()
    passed = sum(thinner.passes((n + random.uniform(-0.04, 0.04)) / rate, fps) for n in range(20 * rate))
    assert passed == pytest.approx(20 * min(rate, fps), abs=2)


@pytest.mark.parametrize(
    ("gaps", "patience"),
    [
        ([], FIRST_WAIT),
        ([0.1] * 3, STALL),
        ([10] * 3, 25),
        ([0.1, 0.1, 3600, 0.1], STALL),
        ([10] * 8 + [0.1] * 7, STALL),
    ],
)
def test_a_camera_is_given_time_by_its_own_pace_and_not_by_an_outage(gaps, patience):
    pulse = Pulse()
    for gap in [0, *gaps]:
        pulse.beat(gap)
    assert pulse.patience == patience


def test_a_cameras_gap_is_real_only_if_we_waited_for_it():
    assert times([0, 4], arrivals=[0, 4]) == [0, 4]
    assert times([0, 4], arrivals=[0, 0.125]) == [0, 0.125]


@given(st.lists(st.none() | st.integers(-(2**33), 2**33).map(lambda tick: tick / 90_000)), st.booleans())
def test_time_always_rises(stamps, live):
    assert all(a < b for a, b in pairwise(times(stamps, [0] * len(stamps) if live else None)))


def test_the_pacer_keeps_time_and_does_not_rush_after_a_hold_up():
    pacer = Pacer()
    delays = [pacer.delay(time, now) for time, now in [(0, 50), (1, 50.25), (2, 52.125), (3, 60), (4, 60)]]
    assert delays == [0, 0.75, 0, 0, 1]
    assert pacer.delay(3600, 61, cut=True) == 2


def test_a_backlog_grows_only_while_decoding_is_slower_than_the_camera():
    backlog, seen = Backlog(), []
    for spent in [0.0] * 50 + [0.375] * 3 + [0.0] * 2:
        backlog.add(spent, covered=0.125)
        seen.append(backlog.too_long)
    assert seen[50:] == [False, False, True, True, False]
    assert not any(seen[:50])


@pytest.mark.parametrize(
    ("source", "cpu", "gpu"),
    [
        ((640, 480), (320, 240), (640, 480)),
        ((1920, 1080), (368, 208), (736, 416)),
        ((1080, 1920), (208, 368), (416, 736)),
        ((7680, 4320), (368, 208), (736, 416)),
        ((161, 121), (161, 121), (161, 121)),
        ((32, 16), (128, 64), (128, 64)),
    ],
)
def test_the_working_size_keeps_the_shape(source, cpu, gpu):
    assert (sizing_for("cpu")(source), sizing_for("cuda:0")(source)) == (cpu, gpu)
    assert sizing_for("cpu", (96, 72))(source) == (96, 72)


@given(st.tuples(st.integers(1, 16384), st.integers(1, 16384)))
def test_any_source_gets_a_size_that_the_learner_takes(source):
    assert all(64 <= side <= 4096 for side in sizing_for("cpu")(source))


def test_a_size_that_the_learner_cannot_take_is_refused():
    with pytest.raises(UserError, match="64 to 4096, got 32x240"):
        sizing_for("cpu", (32, 240))
