import cv2
import numpy as np
import pytest
from skimage.metrics import structural_similarity

from benchmarks import scores
from benchmarks.affordances import held_out_auroc
from benchmarks.harness import Table
from ownflow.agent.scenes.cutouts import pattern
from ownflow.app import baselines

PICTURE = np.ascontiguousarray(pattern(0, 96)[:72])
SHIFTED = np.roll(PICTURE, (-1, 2), axis=(0, 1))  # 2 to the right and 1 up.
INNER = np.s_[12:-12, 12:-12]


def test_end_point_error_and_psnr_by_hand():
    assert baselines.end_point_error(np.array([[3.0, 4], [1, 1]]), np.array([[0.0, 0], [1, 1]])) == 2.5
    black, frame = np.zeros((2, 2, 2, 3), np.uint8)
    frame[0, 0] = 51
    assert baselines.squared_error(black, frame) == pytest.approx(51**2 / 4)
    assert baselines.psnr(51**2 / 4) == pytest.approx(20)


def test_the_flow_baselines_are_the_stated_calls_in_our_convention():
    now, before = (cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in (SHIFTED, PICTURE))
    calls = {
        "DIS": cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM).calc(now, before, None),
        "Farnebäck": cv2.calcOpticalFlowFarneback(now, before, None, 0.5, 3, 15, 3, 5, 1.2, 0),
    }
    for name, method in baselines.FLOW_BASELINES.items():
        flow = method(PICTURE, SHIFTED)
        np.testing.assert_allclose(flow, -calls[name], atol=1e-4)
        np.testing.assert_allclose(flow[INNER].mean(axis=(0, 1)), (2, -1), atol=0.05)


def test_extrapolation_moves_a_frame_on():
    moved = baselines.extrapolate(PICTURE, np.full((72, 96, 2), (2, -1), np.float32))
    np.testing.assert_array_equal(moved[INNER], SHIFTED[INNER])


def test_ssim_agrees_with_scikit_image():
    a, b = baselines.grey(PICTURE), baselines.grey(SHIFTED)
    _, expected = structural_similarity(a, b, gaussian_weights=True, use_sample_covariance=False, full=True)
    np.testing.assert_allclose(scores.ssim_map(PICTURE, SHIFTED)[INNER], expected[INNER], atol=1e-3)


def test_the_moving_region_is_around_the_change():
    changed = PICTURE.copy()
    changed[20:30, 40:60] ^= 128
    moving = scores.moving_region(PICTURE, changed)
    assert moving[20:30, 40:60].all() and moving.sum() == moving[15:35, 35:65].sum()


def test_peak_is_the_mean_of_the_top_hundredth():
    assert scores.peak(np.arange(300.0).reshape(15, 20)) == 298


def test_auroc_counts_ties_as_half():
    assert scores.auroc([3, 2], [1, 2]) == 3.5 / 4
    assert scores.auroc([0], [1, 2]) == 0


def test_the_linear_read_out_finds_a_real_difference_and_none_in_noise():
    a, b = np.random.default_rng(0).normal(size=(2, 200, 24))
    assert held_out_auroc(a + 1, b) > 0.98
    assert held_out_auroc(a, b) == pytest.approx(0.5, abs=0.1)


def test_f1_by_hand():
    counts = scores.confusion(np.array([0, 0, 0, 1, 1, 2]), np.array([0, 0, 1, 1, 1, 0]), 3)
    assert counts.tolist() == [[2, 1, 0], [0, 2, 0], [1, 0, 0]]
    np.testing.assert_allclose(scores.f1(counts), [2 / 3, 4 / 5, 0])


def test_cells_cover_their_pixels_and_may_overhang():
    assert scores.on_pixels(np.array([[1, 2]]), 2, (1, 3)).tolist() == [[1, 1, 2]]


def test_a_table_prints_rows_at_once_and_means_by_group(capsys):
    table = Table("Title", digits=1)
    table.add("a", {"x": 1}, "one")
    assert "a, one" in capsys.readouterr().out
    table.add("b", {"x": 2}, "one")
    table.add("c", {"x": 9}, "two")
    table.means()
    assert capsys.readouterr().out.splitlines()[-1].split() == ["|", "mean,", "one", "|", "1.5", "|"]
