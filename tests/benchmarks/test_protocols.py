"""The protocols, run on stand-ins whose right score is known."""

from itertools import count, islice
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from benchmarks import encounters, flow, prediction, streams, surprise, teaching
from benchmarks.controls import Traces
from ownflow.agent.catalogue import prediction_name
from ownflow.agent.scenes import Contact, looks
from ownflow.agent.scenes.cutouts import pattern
from ownflow.app.baselines import psnr, squared_error

SLIDING = [np.roll(pattern(1, 64), 2 * k, axis=1) for k in range(12)]


def test_a_real_pair_is_played_backwards_and_scored_where_the_truth_is_known(tmp_path):
    truth = np.full((64, 64, 2), (2, 0), np.float32)
    truth[:8] = 1e10
    cv2.writeOpticalFlow(str(tmp_path / "flow10.flo"), truth)
    for name, frame in (("frame10.png", SLIDING[0]), ("frame11.png", SLIDING[1])):
        cv2.imwrite(str(tmp_path / name), frame[..., ::-1])
    seen = []

    def step(frame, learn):
        seen.append((frame.tobytes(), learn))
        return {"flow": np.full((64, 64, 2), (-2, 0.5)), "confidence": np.ones((16, 16))}

    errors = flow.pair_errors(tmp_path, lambda: SimpleNamespace(step=step))
    assert seen == [(SLIDING[1].tobytes(), False), (SLIDING[0].tobytes(), False)]
    assert errors["ours"] == 0.5 and errors["DIS"] < 0.2


@pytest.mark.parametrize("stream", streams.STREAMS.values())
def test_a_stream_is_scored_over_its_last_quarter(stream):
    shots, index = list(islice(stream(0, (96, 72)), 8)), count()

    def step(frame):
        k = next(index)
        return {"flow": shots[k].flow + np.float32([k, 0])}

    assert flow.stream_errors(shots, {"ours": step}, 8)["ours"] == pytest.approx(6.5)


def test_forecasts_are_scored_against_the_frames_that_they_are_for():
    def oracle(frame, time):
        return {prediction_name(k): np.roll(frame, 2 * k, axis=1) for k in (1, 3)}

    for k, figures in prediction.forecast_scores(SLIDING, {"oracle": oracle}, (1, 3)).items():
        assert (figures["oracle dB"], figures["oracle SSIM"]) == (np.inf, pytest.approx(1))
        assert figures["copy dB"] == pytest.approx(psnr(squared_error(SLIDING[0], SLIDING[k])))
        assert figures["DIS dB"] > figures["copy dB"] + 5 and figures["DIS SSIM"] > figures["copy SSIM"]


def test_dropped_frames_come_with_their_times_and_only_the_second_half_counts():
    times, numbers = [], [0, 1, 4, 6, 8, 10]

    def step(frame, time):
        times.append(time)
        return {"prediction": frame}

    figures = prediction.forecast_scores(SLIDING, {"ours": step}, numbers=numbers)[1]
    assert times == pytest.approx(np.divide(numbers, 30))
    assert figures["ours dB"] == pytest.approx(psnr(squared_error(SLIDING[0], SLIDING[1])))
    assert figures["DIS dB"] > figures["copy dB"] + 5  # Its flow spans two periods, and its forecast one.


def test_each_event_shows_on_the_frame_that_bears_its_name():
    speeds, events = [], {}
    for index, (shot, event) in enumerate(islice(surprise.clockwork(), 300)):
        speeds.append((shot.flow[shot.masks == 3].mean(axis=0), (shot.masks == 4).any()))
        events.setdefault(event, index)
    appears, stops, reverses = ((speeds[events[kind] - 1], speeds[events[kind]]) for kind in surprise.RARE)
    assert not appears[0][1] and appears[1][1]
    assert stops[0][0].any() and not stops[1][0].any()
    assert reverses[0][0] @ reverses[1][0] < -9


def test_teaching_follows_the_laps_and_maps_labels_by_name():
    task = teaching.Task.room(turn=4)
    task.clicks.reverse()
    task.classes[1:] = task.classes[:0:-1]
    task.labels[:] = (5 - task.labels) % 5

    class Oracle:
        def __init__(self):
            self.labels, self.laps, self.taught = ["background"], [], []

        def cut(self):
            self.laps.append([])

        def step(self, frame, learn):
            self.truth = task.labels[len(self.laps[-1])]
            self.laps[-1].append(learn)
            return {"labels": (5 - self.truth) % 5}

        def teach(self, label, x, y):
            self.taught.append((len(self.laps), task.classes[self.truth[y, x]] == label))
            self.labels += [label] * (label not in self.labels)

    agent = Oracle()
    teaching.teach(agent, task)
    assert teaching.score(agent, task).tolist() == [1] * 5
    assert agent.laps == [[True] * 16] * 4 + [[False] * 16]
    assert agent.taught == [(4, True)] * 12


@pytest.mark.parametrize("pushed", [(True, False), (False, True)])
def test_in_a_swapped_world_both_kinds_move_and_only_one_is_touched(pushed):
    touched, travel = 2 + pushed.index(True), np.zeros(4)
    contacts = set()
    for shot in islice(encounters.world([looks.lime, looks.button], pushed, 0), 200):
        reach = cv2.dilate((shot.masks == 1).astype(np.uint8), np.ones((7, 7), np.uint8)) > 0
        assert 5 - touched not in shot.masks[reach]
        assert not shot.contacts or touched in shot.masks[reach]
        contacts.update(shot.contacts)
        travel += np.bincount(shot.masks.ravel(), np.abs(shot.flow[..., 0]).ravel(), 4)
    assert contacts == {Contact(1, touched)} and (travel[1:] > 0).all()


def test_twins_move_alike_rest_for_ten_frames_and_leave_the_same_traces():
    take, traces = encounters.twins(np.random.default_rng(0)), Traces()
    moves = np.diff(take.places, axis=0)
    np.testing.assert_allclose(moves[:, 1], moves[:, 3], atol=1e-9)
    assert moves[-11].any() and not moves[-10:].any()
    for shot in encounters.play([looks.ladybird, looks.lime] * 2, [take], 0):
        traces.update(shot)
    assert traces.now["speed"][2] == pytest.approx(traces.now["speed"][4])
    assert min(traces.now["proximity"][[2, 4]]) > 0.5
