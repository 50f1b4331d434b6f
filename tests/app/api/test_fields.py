import io
import re
import time

import cv2
import numpy as np
import pytest
import safetensors.numpy
from prometheus_client.parser import text_string_to_metric_families

from ownflow.agent import CATALOGUE
from ownflow.app.colour import colourise


def field(server, name, format="npy", expect=200):
    return server.call("GET", f"demo/fields/{name}", expect, params={"format": format})


def array(server, name):
    return np.load(io.BytesIO(field(server, name).content))


def picture(data):
    return cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR_RGB)


def test_status_tells_how_the_stream_is_doing(server):
    server.change("demo", learning=True)
    status = server.wait_for("demo", lambda s: s["learner_rate"] > 0 and s["source_rate"] > 0 and s["losses"])
    assert (status["state"], status["reason"], status["size"]) == ("running", None, [96, 72])
    assert status["steps"] > 0 and status["latency_ms"] > 0
    assert {"S", "A", "E", "R"} <= status["losses"].keys()
    assert {"feature_rank", "gain_over_copy_db"} <= status["health"].keys()
    assert [each["name"] for each in server.call("GET", "").json()] == ["demo", "eye"]


def test_every_field_is_as_the_catalogue_says_and_alike_in_each_format(paused):
    entries = paused.call("GET", "demo/fields").json()
    assert [entry["name"] for entry in entries] == list(CATALOGUE)
    for entry in entries:
        name, raw = entry["name"], array(paused, entry["name"])
        assert (list(raw.shape), raw.dtype) == (entry["shape"], entry["type"])
        assert entry["unit"] and entry["meaning"]
        np.testing.assert_array_equal(np.array(field(paused, name, "json").json(), raw.dtype), raw)
        np.testing.assert_array_equal(picture(field(paused, name, "png").content), colourise(CATALOGUE[name], raw))


def test_flo_is_forward_flow_as_opencv_reads_it(paused, tmp_path):
    for _ in range(2):  # The first frame after a cut has no flow.
        paused.call("POST", "demo/step")
    (tmp_path / "f.flo").write_bytes(field(paused, "flow", "flo").content)
    flow = array(paused, "flow")
    assert flow.any()
    np.testing.assert_array_equal(cv2.readOpticalFlow(str(tmp_path / "f.flo")), -flow)


def test_snapshot_probe_and_headers_describe_one_frame(paused):
    message = paused.snapshot("demo", "frame,flow,features,frame.jpeg,objects.json")
    headers = field(paused, "flow").headers
    assert message["seq"].dtype == np.int64 and message["captured_at"].dtype == np.float64
    assert int(headers["x-seq"]) == message["seq"] == paused.status("demo")["seq"]
    assert (float(headers["x-captured-at"]), float(headers["x-dt"])) == (
        message["captured_at"],
        message["dt"],
    )
    assert 0 <= time.time() - message["captured_at"] < 600 and message["dt"] > 0
    assert np.abs(picture(message["frame.jpeg"].tobytes()) - message["frame"].astype(int)).mean() < 10

    values = paused.call("GET", "demo/probe", params={"x": 90.7, "y": 13}).json()
    stride = CATALOGUE["features"].stride
    assert values.keys() >= CATALOGUE.keys() and values["seq"] == message["seq"]
    assert values["flow"] == message["flow"][13, 90].tolist()
    assert values["features"] == message["features"][13 // stride, 90 // stride].tolist()


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("nobody", 404, "the streams are: demo"),
        ("demo/fields/flwo", 404, "the fields are frame, flow"),
        ("demo/fields/flow?format=gif", 422, "format: must be 'npy'"),
        ("demo/fields/parts?format=flo", 422, "flo format is for flow"),
        ("demo/snapshot?fields=flow,flwo", 422, "no field 'flwo'"),
        ("demo/probe?x=96&y=0", 422, "inside the 96×72 frame"),
        ("demo/probe?x=-0.5&y=0", 422, "inside the 96×72 frame"),
        ("demo/probe?x=nan&y=0", 422, "inside the 96×72 frame"),
        ("demo/probe?x=1", 422, "y: is required"),
    ],
)
def test_a_bad_request_is_told_its_cause(paused, path, status, cause):
    assert cause in paused.call("GET", path, status).json()["detail"]


def test_metrics_follow_each_stream(paused):
    families = text_string_to_metric_families(paused.http.get("/metrics").text)
    samples = {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}
    status = paused.status("demo")
    assert samples["ownflow_steps_total", "demo"] == status["steps"]
    assert samples["ownflow_loss", "demo", "S"] == status["losses"]["S"]
    assert (samples["ownflow_state", "paused", "demo"], samples["ownflow_state", "paused", "eye"]) == (1, 0)


@pytest.mark.parametrize("page", ["/", "/docs"])
def test_pages_load_only_from_this_server(paused, page):
    response = paused.http.get(page)
    links = re.findall(r'(?:src|href)="(?!#|data:)([^"]+)"', response.text)
    assert links and "default-src 'self'" in response.headers["content-security-policy"]
    for link in links:
        assert "//" not in link and paused.http.get(link).status_code == 200, link


def test_a_query_parameter_is_used_or_refused_and_never_ignored(paused):
    for path in ("demo/fields/flow?size=64x64", "demo?name=eye", "demo/probe?x=1&y=1&x=2", "demo/counts?snice=0"):
        assert paused.call("GET", path, 422).json()["field"] in path
    paused.call("GET", "demo/counts?since=0")
    assert paused.http.get("/api/v1/events?stream=demo").status_code == 200


def test_a_past_frame_is_read_by_its_number(paused):
    for _ in range(2):
        paused.call("POST", "demo/step")
    then = paused.snapshot("demo", "frame,flow,prediction.3,tracks.json")
    seq, (y, x) = int(then["seq"]), np.unravel_index(np.abs(then["flow"]).sum(-1).argmax(), (72, 96))
    for _ in range(10):
        status = paused.call("POST", "demo/step").json()
    assert status["held"][-1][0] <= seq and status["held"][-1][1] == seq + 10

    again = safetensors.numpy.load(paused.call("GET", f"demo/snapshot?fields=frame,prediction.3&seq={seq}").content)
    assert again["captured_at"] == then["captured_at"] and np.array_equal(again["frame"], then["frame"])
    assert np.abs(again["prediction.3"].astype(int) - then["prediction.3"]).max() <= 2
    values = paused.call("GET", "demo/probe", params={"x": x, "y": y, "seq": seq}).json()
    assert values["flow"] == pytest.approx(then["flow"][y, x], abs=0.01) and then["flow"].any()
    assert paused.call("GET", f"demo/tracks?seq={seq}").content == then["tracks.json"].tobytes()
    assert [tick["seq"] for tick in paused.call("GET", f"demo/timeline?first={seq + 9}").json()] == [seq + 9, seq + 10]
    assert "has not come yet" in paused.call("GET", f"demo/fields/flow?seq={seq + 11}", 409).text
