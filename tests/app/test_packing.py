import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ownflow.agent.catalogue import CATALOGUE
from ownflow.app.packing import HEADER, pack

CONTINUOUS = sorted(name for name, spec in CATALOGUE.items() if spec.dtype == "float32")


def unpack(data):
    _, zero, planes, width, height, cell, step = HEADER.unpack_from(data)
    image = cv2.imdecode(np.frombuffer(data, np.uint8, offset=HEADER.size), cv2.IMREAD_UNCHANGED)
    if not planes:
        return image[..., ::-1], cell
    codes = image.reshape(planes, -1, width)[:, :height].transpose(1, 2, 0)
    return (codes.astype(np.float32) - zero) * step, cell


def blobs(shape, seed, grain=8):
    """A smooth random field in [0, 1]."""
    height, width, channels = (*shape, 1)[:3]
    coarse = np.random.default_rng(seed).random((channels, height // grain + 2, width // grain + 2))
    return np.dstack([cv2.resize(plane, (width, height)) for plane in coarse]).reshape(shape).astype("f4")


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.sampled_from(CONTINUOUS), st.integers(64, 130), st.integers(64, 130), st.integers(0, 99))
def test_every_field_comes_back_within_a_few_percent_of_its_range(name, height, width, seed):
    spec = CATALOGUE[name]
    array = blobs(spec.shape(height, width), seed)
    if spec.kind in ("flow", "features"):
        array = 20 * array - 10
    array.flags.writeable = False

    values, cell = unpack(pack(spec, array))

    error = np.abs(values - np.atleast_3d(array)) / np.ptp(array)
    assert cell == spec.stride
    assert error.mean() < 0.01
    assert error.max() < 0.05


def test_labels_are_exact():
    labels = np.random.default_rng(0).integers(0, 256, (67, 91), np.uint8)
    assert np.array_equal(unpack(pack(CATALOGUE["labels"], labels))[0][..., 0], labels)


def test_a_picture_keeps_its_colours():
    frame = np.full((65, 81, 3), (200, 90, 20), np.uint8)
    assert np.abs(unpack(pack(CATALOGUE["frame"], frame))[0].astype(int) - frame).max() <= 2


@pytest.mark.parametrize("name", ["flow", "features", "surprise"])
def test_zero_stays_zero(name):
    spec = CATALOGUE[name]
    assert not unpack(pack(spec, np.zeros(spec.shape(64, 64), np.float32)))[0].any()


def test_one_broken_value_does_not_spoil_the_rest():
    flow = np.full((64, 64, 2), 3, np.float32)
    flow[0, 0] = np.nan, np.inf
    assert np.allclose(unpack(pack(CATALOGUE["flow"], flow))[0][8:], 3, atol=0.05)


def test_a_large_field_is_thinned_and_says_so():
    flow = blobs((481, 641, 2), 0, grain=40)
    values, cell = unpack(pack(CATALOGUE["flow"], flow))
    assert cell == 2
    assert np.allclose(values, flow[::2, ::2], atol=0.15)


@pytest.mark.parametrize("size", [(240, 320), (480, 640)])
def test_the_default_view_of_a_busy_scene_fits_ten_megabits_at_thirty_frames(size):
    noise = np.random.default_rng(0).normal
    frame = (255 * blobs((*size, 3), 0, grain=12) + noise(0, 3, (*size, 3))).clip(0, 255).astype(np.uint8)
    flow = (16 * blobs((*size, 2), 1, grain=20) - 8 + noise(0, 0.2, (*size, 2))).astype(np.float32)
    labels = (blobs(size, 2, grain=120) > 0.7).astype(np.uint8)

    fields = {"frame": frame, "flow": flow, "labels": labels}
    sent = sum(len(pack(CATALOGUE[name], array)) for name, array in fields.items())

    assert (sent + 1500) * 8 * 30 <= 10e6  # The rest of a message is its index, gauges and objects.
