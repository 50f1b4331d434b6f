from itertools import islice, pairwise

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ownflow.agent.scenes import BarberPole, Contact, Cutouts, Sensor, Shot, Tabletop
from ownflow.agent.scenes.paint import grid, sample
from ownflow.agent.scenes.physics import Disc, collide
from ownflow.agent.scenes.stage import Pose, Sprite, Stage
from ownflow.app.baselines import extrapolate

SCENES = [Tabletop, BarberPole, Cutouts]


def grown(mask, pixels):
    return cv2.dilate(mask.astype(np.uint8), np.ones((2 * pixels + 1,) * 2, np.uint8)) > 0


def mismatch(before, shot, flow, where):
    return np.abs(extrapolate(before.frame, flow).astype(float) - shot.frame)[where].mean()


def steadily_visible(before, shot):
    """Pixels that move, and that are well inside the same thing in both frames."""
    source = extrapolate(before.masks.astype(np.float32) + 1, shot.flow)
    edges = cv2.morphologyEx(shot.masks, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > 0
    unsure = grown(edges | (np.abs(source - 1 - shot.masks) > 0.01), 2)
    where = ~unsure & (np.linalg.norm(shot.flow, axis=-1) > 0.5)
    return where & np.pad(np.ones(np.subtract(where.shape, 20), bool), 10)


@pytest.mark.parametrize("make", [Tabletop, lambda: Cutouts(noise=0)], ids=["tabletop", "cutouts"])
def test_the_flow_warps_the_previous_frame_onto_this_one(make):
    for before, shot in islice(pairwise(make()), 10, 40, 10):
        where = steadily_visible(before, shot)
        exact = mismatch(before, shot, shot.flow, where)
        assert where.sum() > 200
        assert exact < 3
        for nudge in [(0.25, 0), (-0.25, 0), (0, 0.25), (0, -0.25)]:
            assert mismatch(before, shot, shot.flow + np.float32(nudge), where) > 1.3 * exact


def test_the_pole_turns_sideways_while_its_stripes_seem_to_climb():
    pole = BarberPole()
    before, shot = islice(pole, 2)
    where = steadily_visible(before, shot)
    still = mismatch(before, shot, 0 * shot.flow, where)
    climb = np.full_like(shot.flow, (0, -pole.climb))
    assert (shot.flow[where, 0] > 0).all() and not shot.flow[..., 1].any()
    assert mismatch(before, shot, climb, where) < 0.15 * still
    warped, unwarped, actual = (  # The light stays put, so compare which pixels are on the red stripe.
        frame[where, 0] > 1.4 * frame[where, 1]
        for frame in (extrapolate(before.frame, shot.flow), before.frame, shot.frame)
    )
    assert (warped != actual).sum() < 0.4 * (unwarped != actual).sum()


@pytest.mark.parametrize("scene", SCENES)
def test_equal_seeds_agree_and_others_differ(scene):
    a, b, other = (list(islice(scene((96, 72), seed), 5))[-1] for seed in (3, 3, 4))
    for name in ("frame", "flow", "masks", "contacts"):
        np.testing.assert_array_equal(getattr(a, name), getattr(b, name))
    assert (a.frame != other.frame).any()


@settings(max_examples=8, derandomize=True, deadline=None)
@given(st.sampled_from(SCENES), st.integers(64, 200), st.integers(64, 200), st.integers(0, 1000))
def test_any_size_gives_well_formed_shots(scene, width, height, seed):
    first, second = islice(scene((width, height), seed), 2)
    assert (second.frame.shape, second.frame.dtype) == ((height, width, 3), np.uint8)
    assert (second.flow.shape, second.flow.dtype) == ((height, width, 2), np.float32)
    assert (second.masks.shape, second.masks.dtype) == ((height, width), np.uint8)
    assert second.frame.flags.c_contiguous and np.isfinite(second.flow).all()
    assert not first.flow.any() and second.flow.any()


def test_a_tiny_size_is_refused():
    with pytest.raises(ValueError, match=r"at least 16 pixels, got \(0, 240\)"):
        Tabletop((0, 240))


def test_the_table_top_is_the_same_scene_at_half_the_size():
    small, large = (list(islice(Tabletop(size), 60))[-1] for size in [(160, 120), (320, 240)])
    shrunk = cv2.resize(large.frame, (160, 120), interpolation=cv2.INTER_AREA)
    assert np.abs(shrunk.astype(float) - small.frame).mean() < 4
    np.testing.assert_allclose(8 * small.flow.sum((0, 1)), large.flow.sum((0, 1)), rtol=0.1, atol=50)


def test_contacts_agree_with_masks_and_the_top_is_never_touched():
    top, actors = Tabletop.kinds.index("spinning_top"), set()
    for shot in islice(Tabletop(seed=1), 900):
        for actor, target in shot.contacts:
            assert (grown(shot.masks == actor, 5) & (shot.masks == target)).any()
            actors.add(Tabletop.kinds[actor])
        assert set(np.unique(shot.masks[grown(shot.masks == top, 2)])) == {0, top}
        assert np.abs(shot.flow).max() < 8
    assert "ladybird" in actors and len(actors) > 1


def test_the_table_top_never_jams():
    scene = Tabletop((32, 24))
    for _ in range(4):
        shots = list(islice(scene, 1200))
        assert len({target for shot in shots for _, target in shot.contacts}) >= 4
        assert len(np.unique(shots[-1].masks)) >= len(Tabletop.kinds) - 1


def test_a_strike_names_the_faster_disc_as_actor_and_keeps_momentum():
    resting, striker = Disc(10, 0j), Disc(10, 19 + 0j, velocity=-4 + 0j)
    assert collide([resting, striker]) == [Contact(actor=2, target=1)]
    assert (resting.velocity, striker.velocity, resting.gap(striker)) == (-3.5, -0.5, 0)


def test_sampling_is_bilinear_and_repeats_the_border():
    picture = np.float32([[[0, 10, 20], [100, 110, 120]]])
    points = np.complex64([[0, 0.5 - 0.5j, -9 - 9j, 9 + 9j]])
    np.testing.assert_allclose(sample(picture, points)[0, 0], [60, 15, 0, 120], atol=0.2)


def test_flow_of_a_quarter_turn_over_a_sliding_backdrop():
    disc = Sprite.painted(lambda z: (np.full((3, *z.shape), 200.0), np.abs(z) < 1), 6)
    stage = Stage((31, 21), Sprite(np.zeros((3, 40, 40), np.float32)))
    stage.shoot([(disc, Pose())])
    shot = stage.shoot([(disc, Pose(0, 1j))], backdrop=Pose(2 - 1j))
    np.testing.assert_allclose(shot.flow[10 + 3, 15], (-3, 3))  # What was 3 to the right is now 3 below.
    np.testing.assert_allclose(shot.flow[0, 0], (2, -1))
    assert (shot.masks != (np.abs(grid(31, 21)) < 6)).sum() <= 4
    assert not stage.shoot([(disc, Pose(-500j))]).masks.any()


def test_the_sensor_scales_the_light_and_adds_noise():
    frame = Sensor(4)(Shot(np.full((60, 80, 3), 200, np.uint8), None, None), 0.3).frame
    assert (frame.mean(), frame.std()) == pytest.approx((60, 4), abs=0.1)
