import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from ownflow.agent.tracking.regions import components, find_movers


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=14), elements=st.booleans(), fill=st.nothing()))
def test_components_agree_with_opencv(mask):
    count, theirs = cv2.connectedComponents(mask.astype(np.uint8), connectivity=4)
    ours = components(mask)
    assert np.array_equal(ours > 0, mask)
    assert len(set(ours[mask])) == len(set(zip(ours[mask], theirs[mask], strict=True))) == count - 1


def test_touching_things_that_move_apart_are_two_movers():
    drift = np.zeros((2, 30, 40), np.float32)
    drift[1, 5:15, 5:15], drift[1, 5:15, 15:21] = 3, -3
    stir = np.abs(drift[1])
    drift[0, 20:28, 25:35] = 1  # Nothing stirs here.
    assert [mover.share.sum() for mover in find_movers(drift, stir, stir < 0, 0)] == [100, 60]


def test_flow_that_spills_past_a_flat_things_outline_is_left_out():
    drift, stir = np.zeros((2, 30, 40), np.float32), np.zeros((30, 40))
    drift[0, 5:15, 5:22], stir[5:15, 5:15], stir[6:14, 6:14] = 2, 1, 0
    (mover,) = find_movers(drift, stir, stir < 0, 0)
    assert mover.share.sum() == mover.share[5:15, 5:15].sum() == 100


def test_a_shadow_is_not_a_mover_and_is_no_part_of_one():
    drift, ground = np.zeros((2, 30, 40), np.float32), np.ones((30, 40), bool)
    drift[0, 5:15, 5:25] = drift[0, 20:28, 5:25] = 2
    ground[5:15, 5:15] = False
    (mover,) = find_movers(drift, drift[0], ground, 0)
    assert (mover.share.sum(), mover.extent.sum()) == (100, 200)
