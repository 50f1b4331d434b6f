import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ownflow.agent.catalogue import CATALOGUE
from ownflow.app.colour import CATEGORIES, colourise

# Full red and green blindness in linear RGB (Machado, Oliveira and Fernandes, 2009).
EYES = {
    "usual": np.eye(3),
    "protan": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deutan": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
}


def as_seen(colours, eye):
    return 255 * ((colours / 255) ** 2.2 @ np.transpose(EYES[eye])).clip(0, 1) ** (1 / 2.2)


def closest_pair(colours):
    return min(np.linalg.norm(a - b) for a, b in itertools.combinations(colours, 2))


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.sampled_from(sorted(CATALOGUE)), st.integers(64, 90), st.integers(64, 90), st.integers(0, 99))
def test_a_cells_colour_does_not_depend_on_the_rest_of_the_frame(name, height, width, seed):
    spec, random = CATALOGUE[name], np.random.default_rng(seed)
    top = 1 if spec.dtype == "float32" else 255
    first, second = (top * random.random((2, *spec.shape(height, width)))).astype(spec.dtype)
    second[:2] = first[:2]
    first.flags.writeable = False

    picture = colourise(spec, first)

    assert picture.dtype == np.uint8
    assert picture.shape == (*first.shape[:2], 3)
    assert np.array_equal(picture[:2], colourise(spec, second)[:2])
    assert not np.array_equal(picture, colourise(spec, second))


@pytest.mark.parametrize("name", ["flow", "flow.2", "parts", "roles", "labels"])
def test_nothing_is_black(name):
    spec = CATALOGUE[name]
    assert not colourise(spec, np.zeros(spec.shape(64, 80), spec.dtype)).any()


def test_the_same_speed_has_the_same_colour_at_every_stride():
    fine, coarse = (
        colourise(spec, np.full(spec.shape(240, 320), (1.5, -1), np.float32))[0, 0]
        for spec in (CATALOGUE["flow"], CATALOGUE["flow.3"])
    )
    assert fine.any()
    assert np.array_equal(fine, coarse)


@pytest.mark.parametrize("eye", EYES)
def test_directions_and_categories_stay_apart_for_colour_blind_eyes(eye):
    compass = np.array([[[9, 0], [0, 9], [-9, 0], [0, -9]]], np.float32)
    assert closest_pair(as_seen(colourise(CATALOGUE["flow"], compass)[0], eye)) > 70
    assert closest_pair(as_seen(CATEGORIES, eye)) > 25


@pytest.mark.parametrize("eye", EYES)
def test_heat_grows_lighter_all_the_way(eye):
    ramp = colourise(CATALOGUE["surprise"], np.linspace(0, 1, 17, dtype=np.float32)[None])[0]
    assert (np.diff(as_seen(ramp, eye) @ [0.2126, 0.7152, 0.0722]) > 0).all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["flow", "features", "parts", "surprise"])
def test_values_that_are_not_finite_count_as_zero(name):
    spec = CATALOGUE[name]
    zeros = np.zeros(spec.shape(64, 64), np.float32)
    broken = zeros.copy()
    broken[0], broken[1] = np.nan, np.inf
    assert np.array_equal(colourise(spec, broken), colourise(spec, zeros))
