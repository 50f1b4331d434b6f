import json

import cv2
import numpy as np
import pytest
import safetensors.numpy

from ownflow.agent import Agent, Checkpoint
from tests.rigs.server import receive
from tests.rigs.waiting import wait_until


def download(server, **params):
    return Checkpoint.from_bytes(server.call("GET", "demo/checkpoint", params=params).content)


def same_weights(one, other):
    return all(np.array_equal(one.weights[name], other.weights[name]) for name in one.weights)


def teach(server, expect=200, **click):
    return server.call("POST", "demo/labels", expect, json={"label": "cup", "x": 40, "y": 30} | click).json()


@pytest.fixture
def untaught(paused):
    yield paused
    for label in filter(None, paused.call("GET", "demo/labels").json()["labels"][1:]):
        paused.call("DELETE", "demo/labels", params={"label": label})


def test_a_paused_stream_moves_one_frame_for_each_step(paused):
    before = paused.status("demo")
    after = [paused.call("POST", "demo/step").json() for _ in range(3)]
    assert [status["seq"] - before["seq"] for status in after] == [1, 2, 3]
    assert after[-1]["state"] == "paused" and after[-1]["steps"] > before["steps"]
    paused.change("demo", paused=False)
    assert "must be paused" in paused.call("POST", "demo/step", 409).json()["detail"]


def test_frozen_learning_changes_no_weight_while_the_fields_go_on(server):
    steps, weights = server.change("demo", learning=False)["steps"], download(server)
    assert server.wait_running("demo", frames=5)["steps"] == steps
    assert same_weights(weights, download(server))
    server.change("demo", learning=True)
    server.wait_for("demo", lambda s: s["steps"] > steps + 2)
    assert not same_weights(weights, download(server))


def test_retuning_is_all_or_nothing(paused):
    before = paused.status("demo")
    for bad in ({"learning_rate": -1}, {"ignore": [[0.5, 0, 0.1, 9]]}, {"ignore": [[0]]}, {"pasued": True}):
        paused.call("PATCH", "demo", 422, json={"lambda_e": 7, "paused": False, "ignore": [[0, 0, 1, 1]]} | bad)
    refusal = paused.call("PATCH", "demo", 422, json={"lambda_a": -1}).json()
    assert refusal["field"] == "lambda_a" and refusal["problem"].startswith("must be")
    after = paused.status("demo")
    assert (after["tuning"], after["ignore"], after["state"]) == (before["tuning"], [], "paused")

    after = paused.change("demo", lambda_e=7, transport="eq15", ignore=[[0, 0, 0.5, 0.25]])
    assert after["tuning"] == before["tuning"] | {"lambda_e": 7, "transport": "eq15"}
    assert after["ignore"] == [[0, 0, 0.5, 0.25]]
    paused.change("demo", ignore=[], **before["tuning"])


def settled(server):
    return wait_until(lambda: (t := server.call("GET", "demo/labels").json()) and not t["pending"] and t, "outlines")


def test_teach_forget_undo_and_redo_show_at_once_on_a_paused_frame(untaught):
    def shown():
        message = untaught.snapshot("demo", "labels,instances,objects.json,tracks.json")
        assert message["seq"] == seq
        return message

    seq, names = untaught.call("POST", "demo/step").json()["seq"], ["../<b>=cup", "pen"]
    with untaught.socket("demo/ws?fields=labels") as viewer:
        assert not receive(viewer)["labels"].any()
        one = teach(untaught, label=names[0], by="instance", box=[28, 18, 52, 42])["id"]
        assert receive(viewer)["labels"][30, 40]
    other = teach(untaught, label="pen", x=None, y=None, box=[70, 20, 90, 40])["id"]
    taught, message = settled(untaught), shown()
    cup, pen = map(taught["labels"].index, names)
    assert [(click["label"], click["x"]) for click in taught["clicks"][-2:]] == [(names[0], 40), ("pen", 80)]
    assert (message["labels"][30, 40], message["instances"][30, 40]) == (cup, one) and other not in (0, one)
    for kind in ("objects", "tracks"):
        things = untaught.call("GET", f"demo/{kind}").json()
        assert things == json.loads(message[f"{kind}.json"].tobytes())
        assert {(one, names[0]), (other, "pen")} <= {(thing["id"], thing["label"]) for thing in things}

    left = untaught.call("DELETE", "demo/labels", params={"label": names[0]}).json()
    assert (left["labels"][cup], left["labels"][pen]) == (None, "pen") and cup not in shown()["labels"]
    untaught.call("DELETE", "demo/labels", 404, params={"label": names[0]})
    undone = untaught.call("POST", "demo/labels/undo", params={"expect": left["undoable"]}).json()
    untaught.call("POST", "demo/labels/undo", 409, params={"expect": left["undoable"]})
    assert undone["labels"] == taught["labels"]
    assert (shown()["labels"][30, 40] == cup) != (names[0] in untaught.status("demo")["lost"])
    assert untaught.call("POST", "demo/labels/redo").json()["labels"] == left["labels"]
    untaught.call("POST", "demo/labels/redo", 409)


def test_an_outline_is_previewed_and_the_status_names_the_model_that_is_missing(untaught):
    def preview(**more):
        png = untaught.call("POST", "demo/outline", json={"x": 40, "y": 30} | more).content
        return cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_UNCHANGED)

    before = untaught.call("GET", "demo/labels").json()
    for mask in (preview(quick=True), preview(), preview(extent="part", points=[[5, 5, False]])):
        assert mask.shape == (72, 96) and (mask[30, 40], mask[5, 5]) == (255, 0)
    assert untaught.call("GET", "demo/labels").json() == before
    assert "inside" in untaught.call("POST", "demo/outline", 422, json={"x": 400, "y": 30}).text
    (notice,) = untaught.status("demo")["notices"]
    assert "sam2.1-hiera-tiny, is missing" in notice and "ownflow models" in notice


def test_a_late_click_is_on_the_frame_that_the_user_saw(untaught):
    def picture_clicked(**click):
        teach(untaught, **click)
        taught = download(untaught, everything=True).records
        untaught.call("POST", "demo/labels/undo")
        (key,) = taught.keys() - download(untaught, everything=True).records.keys()
        return taught[key]["pictures"]

    seq, seen = untaught.status("demo")["seq"], picture_clicked()
    untaught.call("POST", "demo/hold", 204, json={"seq": seq})
    untaught.change("demo", paused=False, learning=False)
    untaught.wait_running("demo", frames=10)
    untaught.change("demo", paused=True)
    assert np.array_equal(picture_clicked(seq=seq), seen) and not np.array_equal(picture_clicked(), seen)


@pytest.mark.parametrize(
    ("click", "status"),
    [({"x": 96}, 422), ({"y": -1}, 422), ({"label": ""}, 422), ({"label": "x" * 65}, 422),
     ({"label": "a\nb"}, 422), ({"by": "smell"}, 422), ({"y": None}, 422), ({"box": [50, 9, 30, 40]}, 422),
     ({"seq": 10**9}, 409), ({"seq": -1}, 409)],
)  # fmt: skip
def test_a_bad_click_changes_nothing(paused, click, status):
    before = paused.call("GET", "demo/labels").json()
    assert teach(paused, status, **click)["detail"]
    assert paused.call("GET", "demo/labels").json() == before


def test_a_download_holds_no_picture_unless_asked_and_opens_in_python(untaught, tmp_path):
    teach(untaught, label="mug")
    plain = untaught.call("GET", "demo/checkpoint").content
    assert b"mug" not in safetensors.numpy.load(plain)["ownflow"].tobytes()
    assert not Checkpoint.from_bytes(plain).records
    download(untaught, everything=True).write(tmp_path / "all.safetensors")
    agent = Agent.load(tmp_path / "all.safetensors", device="cpu")
    assert "mug" in agent.labels and agent.steps == untaught.status("demo")["steps"]


def test_reset_and_upload_say_what_they_drop_can_be_reverted_and_leave_the_camera_s_settings(untaught):
    teach(untaught)
    old = download(untaught, everything=True)
    before, aside = untaught.status("demo"), set(untaught.state.glob("set-aside/*"))
    own = untaught.change("demo", lambda_e=5, ignore=[[0, 0, 0.25, 0.25]])

    def replace(method, path, **options):
        status = untaught.call(method, f"demo/{path}", **options).json()
        assert (status["tuning"], status["ignore"]) == (own["tuning"], own["ignore"])
        return status

    for method, path, content in (("POST", "reset", None), ("PUT", "checkpoint", old.weights_only().to_bytes())):
        assert untaught.call(method, f"demo/{path}?dry_run=1", content=content).json()["dropped_labels"] == ["cup"]
    assert set(untaught.state.glob("set-aside/*")) == aside

    status = replace("POST", "reset")
    assert (status["steps"], status["labels"], status["previous"]["labels"]) == (0, ["background"], ["cup"])
    (folder,) = set(untaught.state.glob("set-aside/*")) - aside
    assert any(same_weights(old, Checkpoint.read(path)) for path in folder.glob("learned/checkpoint-*"))
    assert replace("POST", "revert")["labels"] == before["labels"]

    status = replace("PUT", "checkpoint", content=old.to_bytes())
    assert status["steps"] == before["steps"] and "cup" in status["labels"]
    assert same_weights(old, download(untaught))
    untaught.call("POST", "demo/step")
    assert not untaught.snapshot("demo", "flow")["flow"][:18, :24].any()
    assert "ignored" in teach(untaught, 422, x=5, y=5)["detail"]
    untaught.change("demo", ignore=[], **before["tuning"])


def test_a_stranger_s_checkpoint_is_checked_before_it_replaces_anything(paused, tmp_path):
    good, trap = download(paused), tmp_path / "unpickled"

    def with_weights(change):
        return Checkpoint(good.meta, {name: change(w) for name, w in good.weights.items()}).to_bytes()

    uploads = {
        f"cos\nmkdir\n(V{trap}\ntR.".encode(): "not a readable safetensors file",
        good.to_bytes()[:-100]: "not a readable safetensors file",
        safetensors.numpy.save({"w": np.zeros(3)}): "not an ownflow checkpoint",
        Checkpoint({**good.meta, "steps": 10**400}, good.weights).to_bytes(): "steps must be",
        with_weights(lambda w: w.reshape(-1)[:1]): "does not fit",
        with_weights(lambda w: w * np.nan if w.dtype.kind == "f" else w): "not finite",
        with_weights(lambda w: w + 1e37 if w.dtype.kind == "f" else w): "does not fit",
    }
    for data, cause in uploads.items():
        assert cause in paused.call("PUT", "demo/checkpoint", 422, content=data).json()["detail"]
    assert same_weights(good, download(paused)) and not trap.exists()
    assert paused.status("demo")["restarts"] == 0 and paused.http.get("/metrics").status_code == 200
