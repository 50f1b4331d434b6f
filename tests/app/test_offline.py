"""What `ownflow run` writes, with the real learner."""

import json
import shutil

import cv2
import h5py
import numpy as np
import pytest

from ownflow.agent import CATALOGUE, Agent, Checkpoint
from ownflow.app.errors import UserError
from ownflow.app.offline.commands import export
from ownflow.app.offline.starting import DEFAULT_FIELDS
from ownflow.app.offline.videos import folder_names
from ownflow.app.pipeline import Pipeline
from ownflow.app.sources import Frame, Sizing
from ownflow.app.sources.files import read_video
from tests.rigs import format1
from tests.rigs.pictures import slid
from tests.rigs.results import record, run, table, written
from tests.rigs.rtsp import H264, ffmpeg, make_clip


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    """Five frames of an odd size, at uneven times."""
    path = tmp_path_factory.mktemp("offline") / "Café: [red]take 1.mkv"
    filters = "select=not(between(n\\,2\\,4)),scale=97:73"
    ffmpeg(f"-f lavfi -i testsrc2=160x120:20:0.4 -vf {filters} -fps_mode vfr -c:v ffv1 -pix_fmt yuv444p", path)
    return path


def test_every_frame_and_field_is_written_as_the_agent_gives_it(clip, tmp_path, capsys):
    names, out = [name for name in CATALOGUE if name != "labels"], tmp_path / "new" / "out"
    run(clip, "--out", out, "--fields", ",".join(names))
    arrays, video, rows = written(out)
    for name in names:
        assert (arrays[name].shape, arrays[name].dtype) == ((5, *CATALOGUE[name].shape(73, 97)), CATALOGUE[name].dtype)
    agent = Agent(device="cpu")
    for index, picture in enumerate(read_video(clip, print)):
        fields = agent.step(picture.frame(Sizing()).rgb, time=picture.time)
        assert np.array_equal(arrays["frame"][index], fields["frame"])
        assert np.allclose(arrays["flow"][index], fields["flow"], atol=0.02)
    assert Agent.load(out / "checkpoint.safetensors", "cpu").steps == agent.steps > 0
    times = [0, 0.05, 0.25, 0.3, 0.35]
    assert [frame.time for frame in video] == pytest.approx(times)
    assert [float(row["time"]) for row in rows] == pytest.approx(times)
    assert [float(row["dt"]) for row in rows] == pytest.approx([0, *np.diff(times)])
    assert all(np.isfinite(float(row[key])) for row in rows[1:] for key in ("S", "A", "E", "R", "surprise"))
    tile = video[-1].to_ndarray(format="rgb24")[20:73, :97].astype(np.float32)
    assert np.abs(cv2.blur(tile - arrays["frame"][-1, 20:], (9, 9))).mean() < 6
    assert "Wrote 5 frames at 97x73" in capsys.readouterr().err


def test_a_clicked_thing_is_followed_over_a_line_and_reviewed(tmp_path, capsys):
    (images := tmp_path / "yard").mkdir()
    for index in range(36):
        scene = slid(0) // 3
        scene[34:62, 4 + 2 * index : 32 + 2 * index] = (slid(90, 60, (28, 28)) // 2 + 128) * np.uint8([0, 1, 1])
        cv2.imwrite(str(images / f"{index}.png"), scene)
    options = "--frames 2: --click =cart=12,42,48 --zone gate=0.5,0,0.5,1"
    run(images, "--out", tmp_path, "--models", tmp_path / "absent", *options.split())
    (click,) = record(tmp_path)["videos"][0]["clicks"]
    rows = [row for row in table(tmp_path / "tracks.csv") if row["id"] == str(click["id"]) and int(row["frame"]) >= 12]
    assert list(rows[0]) == ["frame", "id", "label", "x0", "y0", "x1", "y1", "score"]
    assert [(int(row["frame"]), row["label"]) for row in rows] == [(index, "'=cart") for index in range(12, 36)]
    assert [float(rows[-1][edge]) for edge in ("x0", "y0", "x1", "y1")] == pytest.approx([74, 34, 102, 62], abs=5)
    instances = written(tmp_path)[0]["instances"]
    assert instances[10, 48, 42] == instances[-1, 48, 88] == click["id"]
    events = map(json.loads, (tmp_path / "events.jsonl").read_bytes().splitlines())
    (crossed,) = (event for event in events if event["kind"] == "crossed")
    assert (crossed["track"], crossed["label"], crossed["zone"]) == (click["id"], "=cart", "gate")
    assert crossed["start"] == pytest.approx(23 / 30, abs=0.2)
    assert f"review/{crossed['id']}." in (tmp_path / "review.html").read_text("utf-8")
    assert Agent.load(tmp_path / "checkpoint.safetensors", "cpu").labels == ["background", "=cart"]
    assert "run `ownflow models`" in capsys.readouterr().err


def test_a_record_repeats_its_run_from_anywhere_and_another_seed_does_not(clip, tmp_path, monkeypatch):
    monkeypatch.chdir(clip.parent)
    options = "--from-scratch --seed 7 --frames 1:4 --size 64x64 --fields flow --threads 1 --tune learning_rate=0.004"
    run(clip.name, "--out", tmp_path / "a", *options.split())
    monkeypatch.chdir(tmp_path)
    run("--config", "a/run.json", "--out", "b")
    run("--config", "a/run.json", "--out", "c", "--seed", 8)
    (a, _, rows), (b, _, _), (c, _, _) = (written(tmp_path / name) for name in "abc")
    assert np.array_equal(a["flow"], b["flow"]) and not np.array_equal(a["flow"], c["flow"])
    assert [(row["frame"], row["cut"]) for row in rows] == [("1", "1"), ("2", "0"), ("3", "0")]
    made = record(tmp_path / "a")
    assert made == record(tmp_path / "b") and (made["format"], made["seed"], made["finished"]) == (1, 7, True)
    assert Agent.load("b/checkpoint.safetensors", "cpu").tuning.learning_rate == 0.004
    with h5py.File("a/fields.h5") as file:
        assert json.loads(file.attrs["settings"]) == made["settings"] and file.attrs["release"] == made["release"]
        assert (file.attrs["format"], file.attrs["first_frame"], list(file.attrs["size"])) == (1, 1, [64, 64])


def test_several_videos_teach_one_agent_and_a_config_file_gives_way_to_options(clip, tmp_path):
    make_clip(tmp_path / "wide.mp4", "112x64", 0.1)
    lines = [f"videos = ['{clip}', 'wide.mp4']", "fields = ['flow']", "seed = 3", "port = 9000", "[tuning]"]
    (tmp_path / "run.toml").write_text("\n".join([*lines, "lambda_a = 0.5", "lambda_r = 2"]))
    run("--config", tmp_path / "run.toml", "--out", out := tmp_path / "out", "--plain", "--tune", "lambda_r=3")
    assert written(out / clip.stem)[0]["flow"].shape == (5, 73, 97, 2)
    assert written(out / "wide")[0]["flow"].shape == (3, 64, 112, 2)
    assert {path.name for path in out.iterdir()} == {clip.stem, "wide", "checkpoint.safetensors", "run.json"}
    agent = Agent.load(out / "checkpoint.safetensors", "cpu")
    assert agent.steps > 5 and (agent.tuning.lambda_a, agent.tuning.lambda_r, record(out)["seed"]) == (0.5, 3, 3)


@pytest.mark.parametrize(
    ("videos", "folders"),
    [
        (["a/video.mp4", "b/video.mp4", "b/other.avi"], ["a-video", "b-video", "other"]),
        (["x.mp4", "x.mp4", "X.avi"], ["x", "x-2", "X-3"]),
        (["run.json.mp4", "unfinished.mp4", "...mp4"], ["run.json-2", "unfinished-2", "mp4"]),
    ],
)
def test_each_video_gets_a_folder_of_its_own(videos, folders):
    assert folder_names([f"/films/{video}" for video in videos]) == folders


def test_a_released_checkpoint_brings_its_labels_but_not_its_cameras_regions(tmp_path):
    stored = format1.unpack(tmp_path / "stored")
    expected, images = np.load(stored / "expected.npz"), tmp_path / "001"
    images.mkdir()
    for index, rgb in enumerate(expected["frames"]):
        cv2.imwrite(
            str(images / f"{index}.png"), cv2.resize(rgb[..., ::-1], None, fx=1 + index // 5, fy=1 + index // 5)
        )
    options = "--fields frame,labels,features --no-learn --ignore 0.9,0,1,0.1"
    run(images, "--out", tmp_path, "--checkpoint", stored / "checkpoint.safetensors", *options.split())
    arrays, _, rows = written(tmp_path)
    assert (
        arrays["labels"].shape == (6, 120, 160)
        and np.mean(arrays["labels"][:5] == expected["labels"][:5]) > 0.9
        and arrays["labels"].any()
    )
    assert [row["cut"] for row in rows] == ["1", "0", "0", "0", "0", "1"]
    assert {row[name] for row in rows for name in "SAER"} == {"nan"}
    saved = Agent.load(tmp_path / "checkpoint.safetensors", "cpu")
    assert saved.ignored == [(0.9, 0, 1, 0.1)] != format1.IGNORED
    assert saved.steps == Checkpoint.read(stored / "checkpoint.safetensors").steps
    assert saved.tuning.lambda_r == format1.TUNING["lambda_r"]
    with h5py.File(tmp_path / "fields.h5") as file:
        assert json.loads(file.attrs["about"])["labels"] == format1.LABELS


def test_an_ignored_region_is_in_no_picture_and_only_the_checkpoint_is_private(clip, tmp_path):
    tmp_path.chmod(0o777)
    run(clip, "--out", tmp_path, "--frames", ":1", "--fields", "frame", "--ignore", "0,0.5,1,1")
    arrays, video, _ = written(tmp_path)
    for picture in arrays["frame"][0], video[0].to_ndarray(format="rgb24"):
        assert picture[44:70, :94].std() < 2 < picture[20:34].std()
    assert [(tmp_path / name).stat().st_mode & 0o777 for name in ("run.json", "checkpoint.safetensors")] == [
        0o644,
        0o600,
    ]


def test_fresh_means_the_shipped_weights(clip, tmp_path):
    flows = []
    for start in ([], ["--fresh"], ["--from-scratch"]):
        run(clip, "--out", tmp_path, "--overwrite", "--no-learn", "--frames", ":2", "--fields", "flow", *start)
        flows.append(written(tmp_path)[0]["flow"])
    assert np.array_equal(flows[0], flows[1]) and not np.array_equal(flows[0], flows[2])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("CLIP", "already holds overlay.mp4, metrics.csv.*--overwrite"),
        ("", "at least one video"),
        ("overlay.mp4", "would replace the input"),
        ("CLIP notes.txt", "cannot read notes.txt"),
        ("rtsp://admin:hunter2@127.0.0.1/live", r"expected a video file.*rtsp://\*\*\*@127"),
        ("CLIP --fields flow,flwo", "among frame, flow.*got 'flwo'"),
        ("CLIP --fields ,", "got no name"),
        ("CLIP --fields labels", "nothing is taught"),
        ("CLIP --device abacus", "abacus"),
        ("CLIP --checkpoint notes.txt", "notes.txt.*safetensors"),
        ("CLIP --checkpoint absent", "absent: No such file"),
        ("CLIP --checkpoint absent --from-scratch", "not both"),
        ("CLIP --frames 3:3", "A below B"),
        ("CLIP --frames 5:", "has 5 frames"),
        ("CLIP --click cup=1,5", "LABEL=FRAME,X,Y"),
        ("CLIP --click cup=9,5,5", "has 5 frames"),
        ("CLIP --click cup=2:0,5,5", "no video 2"),
        ("CLIP --click cup=0,5,5 --frames 1:", "leaves out frame 0"),
        ("CLIP --click cup=0,97,5", "outside the working size, 97x73"),
        ("CLIP --zone door=0,0,160,120", "fractions"),
        ("CLIP --ignore 0,0,1", "ignore"),
        ("CLIP --tune rate=1", "among learning_rate.*got 'rate'"),
        ("CLIP --tune learning_rate=fast", "learning_rate"),
        ("CLIP --seed -1", "seed"),
        ("CLIP --config typo.toml", "no setting 'sede'; is it 'seed'"),
        ("CLIP --config later.json", "format 2.*upgrade"),
        ("CLIP --out notes.txt", "a file is in the way"),
    ],
)
def test_a_slip_is_named_before_any_file_is_touched(clip, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    texts = {"metrics.csv": "mine", "notes.txt": "mine", "typo.toml": "sede = 1"}
    for name, text in (texts | {"later.json": '{"format": 2, "settings": {}}'}).items():
        (tmp_path / name).write_text(text)
    shutil.copy(clip, "overlay.mp4")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    overwrite = ["--overwrite"] * (arguments != "CLIP")
    with pytest.raises(UserError, match=cause):
        run("--out", ".", *overwrite, *(clip if word == "CLIP" else word for word in arguments.split()))
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_overwriting_leaves_no_stale_result_and_nothing_else_is_touched(clip, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    run(clip, "--out", tmp_path, "--frames", ":2")
    assert written(tmp_path)[0].keys() == set(DEFAULT_FIELDS)
    names = {path.name for path in tmp_path.iterdir()}
    assert names >= {"tracks.csv", "events.jsonl", "review.html", "checkpoint.safetensors", "run.json"}
    run(clip, "--out", tmp_path, "--overwrite", "--fields", "none", "--checkpoint", tmp_path / "checkpoint.safetensors")
    assert {path.name for path in tmp_path.iterdir()} == names - {"fields.h5"}
    assert len(table(tmp_path / "metrics.csv")) == 5 and (tmp_path / "notes.txt").read_text() == "mine"


def test_export_replaces_no_checkpoint_and_names_a_bad_one(tmp_path):
    (mine := tmp_path / "mine.safetensors").write_text("mine")
    for out, cause in [(mine, "is no .onnx file"), (tmp_path / "model.onnx", "mine.safetensors.*safetensors")]:
        with pytest.raises(UserError, match=cause):
            export(mine, out)
    assert list(tmp_path.iterdir()) == [mine] and mine.read_text() == "mine"


def test_a_truncated_file_is_run_as_far_as_it_goes(tmp_path, capsys):
    cut = make_clip(tmp_path / "cut.mp4", "96x72", 0.8, 15, f"{H264} -movflags faststart")
    cut.write_bytes(cut.read_bytes()[: cut.stat().st_size // 2])
    run(cut, "--out", tmp_path, "--fields", "flow")
    assert 0 < len(written(tmp_path)[2]) < 12
    assert "Warning: cut.mp4 is truncated" in capsys.readouterr().err


def test_the_pipeline_learns_from_no_damaged_frame_and_survives_repeats_and_darkness():
    scene = cv2.resize(np.random.default_rng(0).integers(0, 256, (9, 12, 3), np.uint8), (96, 72))
    pipeline, clock = Pipeline(Agent(device="cpu")), iter(np.arange(99) / 30)

    def step(rgb, **marks):
        before = pipeline.agent.steps
        fields = pipeline.step(Frame(rgb, (96, 72), next(clock), 0, **marks)).fields
        assert all(np.isfinite(fields[name]).all() for name in CATALOGUE)
        return pipeline.agent.steps - before, np.abs(fields["flow"]).max()

    step(scene)
    learned, speed = step(np.roll(scene, 1, 1))
    assert learned == 1 and speed > 0
    step(np.roll(scene, 1, 1))
    assert step(np.roll(scene, 2, 1), damaged=True)[0] == 0
    assert step(np.roll(scene, 3, 1), cut=True)[1] == 0
    for shade in (0, 1, 255):
        step(np.full_like(scene, shade))
