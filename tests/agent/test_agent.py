"""The public `Agent`: its fields, and how it takes cuts, repeats, uneven time and bad input."""

import subprocess
import sys
from itertools import combinations, islice, pairwise

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from ownflow.agent import CATALOGUE, TERMS, Agent, Tuning
from ownflow.agent.models.appearance import IDLE
from ownflow.agent.models.network import Network
from ownflow.agent.scenes import Cutouts, Tabletop
from ownflow.agent.scenes.cutouts import pattern
from tests.rigs.pictures import slid, weights


def error(a, b):
    return np.abs(a.astype(float) - b)[8:-8, 24:-24].mean()


@settings(max_examples=4)
@given(st.integers(64, 150), st.integers(64, 150))
def test_every_field_has_its_declared_shape_and_range_at_any_size(width, height):
    agent = Agent("cpu")
    for step in range(3):
        fields = agent.step(slid(step, size=(width, height)))
    assert list(fields) == list(CATALOGUE)
    for name, spec in CATALOGUE.items():
        array = fields[name]
        assert (array.shape, array.dtype, array.flags.writeable) == (
            spec.shape(height, width),
            spec.dtype,
            False,
        )
        assert np.isfinite(array).all()
        assert spec.unit != "0 to 1" or 0 <= array.min() <= array.max() <= 1


@pytest.mark.parametrize("shift", [(3, -2), (-40, 12)])
def test_flow_is_zero_at_first_and_then_the_shift_since_the_last_frame(shift):
    agent = Agent("cpu")
    assert not agent.step(slid(40, size=(200, 240)), learn=False)["flow"].any()
    fields = agent.step(slid(shift[0] + 40, shift[1], size=(200, 240)), learn=False)
    np.testing.assert_allclose(np.median(fields["flow"], (0, 1)), shift, atol=0.1)
    for group in ("flow.1", "flow.2"):
        np.testing.assert_allclose(np.median(fields[group], (0, 1)), shift, atol=1)


def test_fields_outlive_later_steps_and_the_callers_buffer():
    first, second = Agent("cpu"), Agent("cpu")
    for step in range(3):
        buffer = slid(step).copy()
        late, early = first.step(buffer), dict(second.step(buffer))
        assert np.array_equal(buffer, slid(step))
    buffer[:] = 0
    first.step(slid(9))
    for name, array in early.items():
        np.testing.assert_array_equal(late[name], array, name)


def test_fields_come_before_learning_and_frozen_steps_change_nothing():
    learning, frozen = Agent("cpu", plain=True), Agent("cpu", plain=True)
    for step in range(4):
        learning.step(slid(2 * step))
        frozen.step(slid(2 * step))
    before = weights(frozen.network)
    ours, theirs = learning.step(slid(8)), frozen.step(slid(8), learn=False)
    for name in CATALOGUE:
        np.testing.assert_array_equal(ours[name], theirs[name], name)
    assert all(torch.equal(before[name], value) for name, value in weights(frozen.network).items())
    assert (learning.steps, frozen.steps) == (5, 4)


def test_every_step_updates_the_encoder_the_velocities_and_the_predictor_from_a_new_gradient():
    agent = Agent("cpu", plain=True)
    optimiser, taught = agent._learner.optimiser, set()
    take_step = optimiser.step

    def watched(*arguments, **options):
        taught.update(name for name, (gradient,) in optimiser._by_module(optimiser._gradient) if gradient.any())
        return take_step(*arguments, **options)

    optimiser.step = watched
    for step, shot in enumerate(islice(Cutouts((128, 96)), 23)):
        before = weights(agent.network)
        taught.clear()
        optimiser._gradient.zero_()
        agent.step(shot.frame)
        changed = {
            name.split(".")[0] for name, value in weights(agent.network).items() if not torch.equal(before[name], value)
        }
        assert step < 6 or changed & taught >= {"encoder", "velocities", "predictor"}


def test_there_are_no_losses_before_anything_is_learned():
    agent = Agent("cpu")
    agent.step(slid(0), learn=False)
    assert agent.gauges()["losses"] == {}
    agent.step(slid(1))
    assert list(agent.gauges()["losses"]) == ["S", *TERMS]


def test_a_still_scene_hardly_changes_the_predictor():
    def change(speed):
        agent, rng = Agent("cpu", plain=True), np.random.default_rng(0)
        before = weights(agent.network.predictor)
        for step in range(30):
            agent.step((slid(speed * step) + rng.normal(0, 2, (96, 128, 3))).clip(0, 255).astype(np.uint8))
        return sum((value - before[name]).abs().sum() for name, value in weights(agent.network.predictor).items())

    assert change(0) < change(2) / 10


def test_a_thing_that_first_moves_long_after_the_step_was_recorded_gets_a_part():
    network = Agent("cpu").network
    network.meanings.usage.fill_(IDLE / 2)  # Parts that have fallen idle.
    agent, shots = Agent("cpu", network=network), Tabletop((160, 120))
    first = next(shots).frame
    for shift in range(20):
        agent.step(first + np.uint8(shift % 2))
    assert agent.network.meanings.usage.max() < IDLE
    for shot in islice(shots, 80):
        agent.step(shot.frame)
    assert agent.network.meanings.usage.max() > IDLE


def test_forecasts_use_past_frames_only_and_beat_copying_at_every_horizon():
    onward, turning = Agent("cpu", plain=True), Agent("cpu", plain=True)
    for step in range(4):
        fields, same_past = onward.step(slid(3 * step)), turning.step(slid(3 * step))
    onward.step(slid(12))
    turning.step(slid(0, 7))
    for horizon, name in enumerate(["prediction", "prediction.2", "prediction.3", "prediction.4"], 1):
        truth = slid(9 + 3 * horizon)
        np.testing.assert_array_equal(fields[name], same_past[name])
        assert error(fields[name], truth) < 0.5 * error(slid(9), truth)


def test_a_dropped_frame_neither_misleads_the_forecast_nor_surprises():
    results = []
    for timed in (True, False):
        agent = Agent("cpu", plain=True)
        for number in (0, 1, 2, 3, 4, 7):
            fields = agent.step(slid(2 * number), learn=False, time=number / 30 if timed else None)
        assert np.median(fields["flow"][..., 0]) == pytest.approx(6, abs=0.1)
        results.append((error(fields["prediction"], slid(16)), fields["surprise"][:, 4:].mean()))
    assert (np.array(results[0]) < 0.3 * np.array(results[1])).all()


def test_the_forecast_does_not_learn_from_a_frame_that_came_late():
    agent = Agent("cpu", plain=True)
    for number in (0, 1, 2, 3, 4, 5, 7, 8, 9, 10):
        agent.step(slid(number), time=number / 30)
    intervals = {tuple(crop["pace"].round()) for crop in agent._learner.experience.crops}
    assert intervals == {(1, 1), (2, 1)}


def test_a_repeated_frame_has_no_flow_and_keeps_the_forecast_until_the_scene_is_at_rest():
    agent = Agent("cpu", plain=True)
    for step in range(4):
        moving = agent.step(slid(3 * step))
    repeats = [agent.step(slid(9)) for _ in range(6)]
    assert not any(fields["flow"].any() for fields in repeats)
    np.testing.assert_array_equal(repeats[0]["prediction"], moving["prediction"])
    assert error(repeats[-1]["prediction"], slid(9)) < 1


@pytest.mark.parametrize("cut", ["told", "new size", "new scene", "lights out"])
def test_a_cut_gives_no_flow(cut):
    agent = Agent("cpu")
    agent.step(slid(0))
    assert agent.step(slid(2))["flow"].any()
    if cut == "told":
        agent.cut()
    frames = {
        "new size": slid(4, size=(127, 96)),
        "new scene": pattern(7)[:96, :128],
        "lights out": slid(4) // 9,
    }
    assert not agent.step(frames.get(cut, slid(4)))["flow"].any()


def test_surprise_fades_on_a_flickering_lamp_and_marks_something_new():
    agent, rng = Agent("cpu", plain=True), np.random.default_rng(0)
    for step in range(40):
        frame = slid(0).copy()
        frame[20:36, 20:36] = rng.integers(0, 255)
        if step == 39:
            frame[60:76, 90:106] = 255 - frame[60:76, 90:106] // 4
        surprise = agent.step(frame, learn=False)["surprise"]
    assert surprise[16:18, 23:26].mean() > 0.8
    assert surprise[5:9, 5:9].mean() < 0.4


def test_hostile_pictures_leave_everything_finite():
    agent, rng = Agent("cpu", tuning=Tuning(learning_rate=0.01), plain=True), np.random.default_rng(0)
    black, stripes = np.zeros((64, 80, 3), np.uint8), np.tile(np.uint8([[0], [255]]), (64, 40, 3))
    for frame in [black] * 4 + [
        black + 255,
        stripes,
        255 - stripes,
        *rng.integers(0, 256, (4, 64, 80, 3), np.uint8),
    ]:
        assert all(np.isfinite(array).all() for array in agent.step(frame).values())
    assert agent.gauges()["health"]["skipped_steps"] == 0


def test_a_gradient_that_is_not_finite_is_skipped_and_counted():
    agent = Agent("cpu", plain=True)
    for step in range(4):
        agent.step(slid(step))
    before = weights(agent._learner._networks.student)
    agent._learner._networks.student.predictor.head.bias.register_hook(lambda gradient: gradient * float("nan"))
    agent.step(slid(4))
    assert all(torch.equal(before[name], value) for name, value in weights(agent._learner._networks.student).items())
    assert agent.gauges()["health"]["skipped_steps"] == 1


def test_from_random_weights_flow_and_forecast_improve_on_the_demo_and_no_field_is_trivial():
    """The paper's claim: with no training but 300 frames of one stream, the objective yields a usable flow.

    So on frames that it has not yet seen, it must beat the same weights untrained, and also the answers that need no
    learning: that nothing moves, and that the next frame is this one. No field may be constant or a copy of another.
    """
    agent, newborn = (Agent("cpu", pretrained=False) for _ in range(2))
    shots, results, interaction = list(islice(Tabletop((160, 120)), 360)), [], 0
    for number, shot in enumerate(shots):
        fields = agent.step(shot.frame)
        interaction = max(interaction, fields["interaction"].max())
        if number >= 300:
            results.append((fields, newborn.step(shot.frame, learn=False)))

    def errors(which):
        triples = list(zip((pair[which] for pair in results), shots[300:], shots[301:], strict=False))[3:]
        # On things alone, where answering "nothing moves" does not pay.
        gaps = [(fields["flow"] - shot.flow)[shot.flow.any(axis=2)] for fields, shot, _ in triples]
        flow = np.linalg.norm(np.concatenate(gaps), axis=1).mean()
        forecast = np.mean([(fields["prediction"] - after.frame.astype(float)) ** 2 for fields, _, after in triples])
        return flow, forecast

    old, young = errors(0), errors(1)
    assert old[0] < 0.7 * young[0]
    assert old[1] < 0.9 * young[1]
    scored = list(pairwise(shots[303:]))
    at_rest = np.linalg.norm(np.concatenate([shot.flow[shot.flow.any(axis=2)] for shot, _ in scored]), axis=1).mean()
    copying = np.mean([(shot.frame - after.frame.astype(float)) ** 2 for shot, after in scored])
    assert old[0] < at_rest / 2
    assert old[1] < copying / 2

    assert interaction > 0.1
    maps = {name: fields[name].astype(float) for name in CATALOGUE if name not in ("labels", "interaction")}
    for name, array in maps.items():
        assert array.std((0, 1)).max() > 1e-3, name
    for (name, a), (other, b) in combinations(maps.items(), 2):
        assert a.shape != b.shape or not np.allclose(a, b, atol=0.01), (name, other)


def test_a_young_flow_comes_back_from_choices_that_have_saturated():
    network, shots = Network(), list(islice(Cutouts((96, 64)), 40))
    refiner, sizes = network.velocities.refine4, []
    refiner.trunk.bias.data += 50
    agent = Agent("cpu", network=network, plain=True)
    agent._learner._networks.student.velocities.refine4.register_forward_hook(
        lambda _, __, refined: sizes.append(refined.hidden.detach().square().mean().sqrt())
    )
    for shot in shots:
        agent.step(shot.frame)
    assert sizes[0] > 50 and max(sizes[-3:]) < sizes[0] / 5


def test_the_start_weights_beat_random_ones_from_the_first_pair():
    before, now = islice(Cutouts((160, 120), seed=5), 2)
    errors = []
    for agent in (Agent("cpu"), Agent("cpu", pretrained=False)):
        agent.step(before.frame, learn=False)
        errors.append(np.linalg.norm(agent.step(now.frame, learn=False)["flow"] - now.flow, axis=2).mean())
    assert errors[0] < min(0.25, errors[1] / 3)


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (np.zeros((64, 64, 3), np.float32), "float32"),
        (np.zeros((64, 64), np.uint8), r"\(64, 64\)"),
        (np.zeros((63, 90, 3), np.uint8), "90×63"),
        (None, "NoneType"),
    ],
)
def test_a_bad_frame_is_named(frame, cause):
    with pytest.raises(ValueError, match=cause):
        Agent("cpu").step(frame)


def test_bad_settings_are_named():
    with pytest.raises(ValueError, match="learning_rate"):
        Tuning(learning_rate=float("nan"))
    with pytest.raises(ValueError, match="'tpu'"):
        Agent("tpu")
    with pytest.raises(ValueError, match="not available"):
        Agent("cuda:99")
    with pytest.raises(ValueError, match="x0 < x1"):
        Agent("cpu").ignored = [(0.5, 0, 0.2, 1)]


def test_the_agent_imports_no_web_or_video_library():
    code = "from ownflow.agent import Agent; import sys; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"av", "fastapi", "uvicorn", "websockets", "ownflow.app"} & set(modules)
