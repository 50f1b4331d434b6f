import av
import cv2
import numpy as np
import safetensors.numpy

from ownflow.agent.catalogue import CATALOGUE
from ownflow.app.colour import colourise


def save(viewer, choice):
    viewer.press("Save")
    return viewer.download(lambda: viewer.press(choice))


def go_back(viewer, overlay, seq):
    viewer.wait_drawn(overlay, seq).press("One frame back")
    return viewer.wait_drawn(overlay, seq - 1)


def frames_of(clip):
    with av.open(clip) as container:
        return [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]


def test_a_picture_has_its_legend_and_the_chosen_spots_look_alikes(any_view, paused):
    viewer = any_view(overlay="alike").wait_drawn("alike", paused["seq"])
    centre = viewer.pixels()
    viewer.drag(viewer.spot(15, 12, paused["size"]))
    chosen = viewer.pixels()
    assert not np.array_equal(chosen, centre)

    file = save(viewer, "Picture")

    assert file.name == f"street-alike-{paused['seq']}.png"
    picture, band = np.split(cv2.imread(str(file), cv2.IMREAD_COLOR_RGB).astype(int), [len(chosen)])
    assert np.mean(np.abs(picture - chosen).max(-1) > 30) < 0.002  # The spot is kept to a hundredth of a percent.
    for colour in colourise(CATALOGUE["surprise"], np.array([[0.25, 0.5, 0.75]]))[0]:
        assert np.abs(band - colour).max(-1).min() < 12


def test_arrays_are_those_of_the_frame_and_the_forecast_on_show(any_view, paused, past):
    viewer = go_back(any_view(overlay="flow"), "flow", paused["seq"])
    seq = viewer.seq()

    file = save(viewer, "Arrays")
    arrays = safetensors.numpy.load_file(file)
    assert (file.name, arrays["seq"]) == (f"street-{seq}.safetensors", seq)
    assert np.array_equal(arrays["flow"], past(seq, "flow")["flow"])
    assert "features" not in arrays

    viewer.choose("Prediction")
    shown = past(seq - 1, "prediction")["prediction"]
    arrays = safetensors.numpy.load_file(save(viewer.wait_drawn("prediction", seq), "Arrays"))
    assert (arrays["seq"], arrays["prediction.seq"]) == (seq, seq - 1)
    assert np.array_equal(arrays["prediction"], shown)

    arrays = safetensors.numpy.load_file(save(viewer, "Every array"))
    assert CATALOGUE.keys() <= arrays.keys()
    assert np.array_equal(arrays["prediction.shown"], shown)
    assert np.array_equal(arrays["prediction"], past(seq, "prediction")["prediction"])


def test_a_live_view_is_recorded_until_it_is_stopped(any_view, live):
    viewer = any_view(overlay="video").wait_drawn("video")
    viewer.press("Save")
    viewer.press("Clip")
    for _ in range(12):
        viewer.wait_frames(2)

    frames = frames_of(viewer.download(lambda: viewer.press("Stop recording")))

    assert frames[0].std() > 3
    assert np.abs(frames[0].astype(int) - frames[-1]).max() > 60


def test_a_clip_of_a_paused_view_replays_the_timeline(any_view, paused):
    viewer = any_view(overlay="video").wait_drawn("video", paused["seq"])
    last = viewer.pixels()
    for back in range(8):
        go_back(viewer, "video", paused["seq"] - back)
    first = viewer.pixels()

    frames = [frame[: len(first), : first.shape[1] & ~1] for frame in frames_of(save(viewer, "Clip"))]

    changed = (np.abs(first - last).max(-1) > 30)[:, : first.shape[1] & ~1]
    off = [[np.abs(frame - shown[:, : frame.shape[1]])[changed].mean() for shown in (first, last)] for frame in frames]
    assert off[0][0] < off[0][1]
    assert off[-1][1] < off[-1][0]
