"""A painted road with traffic from left to right along its upper half. All but the last test give the true flow."""

import copy
import json
from typing import NamedTuple

import cv2
import numpy as np
import pytest

from ownflow.agent import Agent
from ownflow.agent.usual import Sample, Usual

HEIGHT, WIDTH, SIDE = 120, 160, 20
ROAD, VERGE = 20, 85
SECONDS = 0.1
GROUND = cv2.resize(np.random.default_rng(0).integers(90, 160, (6, 8, 3), np.uint8), (WIDTH, HEIGHT))


def paint(pattern):
    return np.where(pattern[..., None], np.uint8([230, 210, 180]), np.uint8([20, 30, 60]))


_ROWS, _COLUMNS = np.indices((SIDE, SIDE))
CAR, STRANGER = paint(_COLUMNS // 5 % 2 == 0), paint((_ROWS // 2 % 2 == 0) ^ (_COLUMNS >= 10))


class Trip(NamedTuple):
    speed: int = 4
    row: int = ROAD
    look: np.ndarray = CAR
    gain: float = 1.0


ODD = {
    "faster than usual": Trip(speed=10),
    "against the usual direction": Trip(speed=-4),
    "where nothing usually moves": Trip(row=VERGE),
    "unlike anything seen here": Trip(look=STRANGER),
}
USUAL, WRONG_WAY = Trip(), ODD["against the usual direction"]


def samples(trip, trunk=False):
    for x in range(0, WIDTH - SIDE, abs(trip.speed))[:: np.sign(trip.speed)]:
        frame, flow = GROUND.copy(), np.zeros((HEIGHT, WIDTH, 2), np.float32)
        window = np.s_[trip.row : trip.row + SIDE, x : x + SIDE]
        frame[window], flow[window] = trip.look, (trip.speed, 0)
        frame = (frame * trip.gain).astype(np.uint8)
        yield Sample(frame, SECONDS, flow, np.zeros((30, 40), np.float32), patches(frame) if trunk else None)


def patches(frame):
    """Features of the trunk's shape: the grey levels of each 8×5 patch."""
    return frame[..., 1].reshape(15, 8, 32, 5).swapaxes(1, 2).reshape(15, 32, 40).astype(np.float32)


def play(usual, trip, times=1, learn=True, trunk=False):
    verdicts = []
    for _ in range(times):
        usual.cut()
        verdicts += [usual.step(sample, learn) for sample in samples(trip, trunk)]
    return verdicts


def oddities(*args, **options):
    return [oddity for verdict in play(*args, **options) for oddity in verdict.oddities]


def rest(usual, seconds, step=2.0):
    usual.cut()
    still = Sample(GROUND, step, np.zeros((30, 40, 2), np.float32), np.zeros((30, 40), np.float32))
    return [usual.step(still) for _ in range(round(seconds / step))]


@pytest.fixture(scope="module")
def warmed():
    usual = Usual()
    play(usual, USUAL, 12)
    return usual


@pytest.fixture
def usual(warmed):
    return copy.deepcopy(warmed)


def test_a_young_stream_says_so_and_reports_nothing():
    usual = Usual()
    play(usual, USUAL, 5)
    assert 0.3 < usual.familiarity < 1
    usual_peak = max(verdict.score for verdict in play(usual, USUAL, learn=False))
    verdicts = play(usual, WRONG_WAY)
    assert not any(verdict.oddities for verdict in verdicts)
    assert usual_peak < verdicts[-1].score < 0.5


def test_a_still_scene_warms_up_on_seconds_however_rare_its_frames():
    usual = Usual()
    rest(usual, 1000, step=5)
    assert usual.familiarity < 1
    rest(usual, 900, step=5)
    assert usual.familiarity == 1
    assert oddities(usual, USUAL)[-1]["reason"] == "where nothing usually moves"


def test_the_usual_is_not_reported(usual):
    assert usual.familiarity == 1
    assert max(verdict.score for verdict in play(usual, USUAL, 2)) < 0.2


@pytest.mark.parametrize("reason", ODD)
def test_an_oddity_has_its_reason_and_its_place(usual, reason):
    trip = ODD[reason]
    verdicts = play(usual, trip)
    assert all(bool(verdict.oddities) == (verdict.score >= 0.5) for verdict in verdicts)
    (oddity,) = verdicts[-1].oddities
    assert oddity["reason"] == reason
    x, y = SIDE // 2 if trip.speed < 0 else WIDTH - SIDE, trip.row + SIDE // 2
    x0, y0, x1, y1 = oddity["box"]
    assert x0 <= x < x1 < x0 + 3 * SIDE
    assert y0 <= y < y1 < y0 + 2 * SIDE
    field = verdicts[-1].field(np.zeros((30, 40), np.float32))
    assert field[y0 // 4 : y1 // 4, x0 // 4 : x1 // 4].max() >= 0.5 > 10 * np.median(field)


def test_general_features_tell_a_new_look():
    usual = Usual()
    play(usual, USUAL, 12, trunk=True)
    assert not oddities(usual, USUAL, trunk=True)
    assert oddities(usual, Trip(look=STRANGER), trunk=True)[-1]["reason"] == "unlike anything seen here"


def test_a_failed_forecast_raises_the_score_but_no_alarm(usual):
    *before, last = samples(USUAL)
    calm = [usual.step(sample) for sample in before][-1]
    verdict = usual.step(last._replace(surprise=np.ones((30, 40), np.float32)))
    assert calm.score + 0.3 < verdict.score < 0.5
    assert not verdict.oddities


def test_a_turning_camera_is_no_oddity(usual):
    flow, forecast = np.full((30, 40, 2), (-6, 0), np.float32), np.zeros((30, 40), np.float32)
    frames = [np.roll(GROUND, -6 * index, 1) for index in range(20)]
    assert not any(usual.step(Sample(frame, SECONDS, flow, forecast)).oddities for frame in frames)


def test_a_long_oddity_does_not_become_usual(usual):
    verdicts = play(usual, WRONG_WAY, 30)  # More than twice the stream's life so far.
    assert verdicts[-1].score == pytest.approx(verdicts[34].score, abs=0.02)
    assert verdicts[-1].oddities
    assert not oddities(usual, USUAL)


@pytest.mark.parametrize(("pause", "habit"), [(15, False), (130, True)])
def test_what_keeps_coming_back_becomes_usual_but_not_within_minutes(usual, pause, habit):
    for _ in range(6):
        last = oddities(usual, WRONG_WAY)
        rest(usual, pause, step=5)
    assert bool(last) != habit
    assert oddities(usual, ODD["where nothing usually moves"])


def test_night_and_day_keep_their_own_looks_and_share_their_ways(usual):
    night = Trip(gain=0.3)
    assert oddities(usual, night._replace(speed=-4), learn=False)
    assert not oddities(usual, night, 12)
    assert not oddities(usual, USUAL)
    for gain in (1, 0.3):
        assert oddities(usual, Trip(look=STRANGER, gain=gain), learn=False)


@pytest.mark.parametrize("reason", ODD)
def test_accepting_an_oddity_stops_its_like_alone_and_can_be_undone(usual, reason):
    usual.accepted = [json.loads(json.dumps(oddities(usual, ODD[reason])[-1]["signature"]))]
    for other, trip in ODD.items():
        assert bool(oddities(usual, trip, learn=False)) == (other != reason)
    assert not oddities(usual, ODD[reason], 5)
    usual.accepted = []
    assert oddities(usual, ODD[reason])


@pytest.mark.parametrize("bad", [None, "text", {}, {"format": 99, "values": []}, {"format": 1, "values": [1, 2]}])
def test_a_bad_signature_is_refused(usual, bad):
    with pytest.raises(ValueError, match="signature"):
        usual.accepted = [bad]
    assert usual.accepted == []


def test_the_usual_outlives_a_restart(usual):
    restored = Usual()
    restored.restore(usual.state())
    assert restored.familiarity == 1
    for trip in (USUAL, *ODD.values()):
        scores = [[verdict.score for verdict in play(each, trip, learn=False)] for each in (usual, restored)]
        np.testing.assert_allclose(*scores, atol=1e-3)


def test_nothing_is_learned_with_learning_off(usual):
    before = usual.state()
    play(usual, ODD["where nothing usually moves"], 2, learn=False)
    play(usual, USUAL, 2, learn=False)
    np.testing.assert_equal(usual.state(), before)


@pytest.mark.parametrize("damage", [lambda x: x[1:], lambda x: x - 1, lambda x: x * np.nan, np.float64, None])
def test_a_damaged_state_is_refused_and_changes_nothing(usual, damage):
    state = Usual().state()
    visits = state.pop("places.visits")
    with pytest.raises(ValueError, match=r"places\.visits"):
        usual.restore(state | ({"places.visits": damage(visits)} if damage else {}))
    assert usual.familiarity == 1


def test_an_agent_reports_oddities_by_the_usual_in_its_file(usual, tmp_path):
    def watch(agent):
        frames = [sample.frame for sample in samples(WRONG_WAY)][:20]
        return [agent.step(frame, learn=False, time=SECONDS * index) for index, frame in enumerate(frames)][-1]

    options = {"models": tmp_path, "plain": True}
    young = Agent("cpu", **options)
    assert young.gauges()["health"]["familiarity"] == 0
    checkpoint = young.checkpoint()
    checkpoint.optimiser.update({f"usual.{name}": array for name, array in usual.state().items()})
    Agent.restore(checkpoint, "cpu", **options).save(tmp_path / "agent")

    agent = Agent.load(tmp_path / "agent", "cpu", **options)
    fields = watch(agent)
    (oddity,) = fields.oddities
    assert oddity["reason"] == "against the usual direction"
    assert agent.gauges()["health"]["surprise"] == pytest.approx(oddity["score"])
    assert fields["surprise"][: VERGE // 4].max() > 0.5 > fields["surprise"][VERGE // 4 :].max()

    agent.accepted = [oddity["signature"]]
    assert not watch(Agent.restore(agent.checkpoint(), "cpu", **options)).oddities
