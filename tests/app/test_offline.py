"""`ownflow run`, and the pipeline that it shares with live streams, with the real learner."""

import csv
import json
import os
import pty
import shutil
import signal
import subprocess
import threading
import tracemalloc
from contextlib import suppress
from types import SimpleNamespace

import av
import cv2
import h5py
import numpy as np
import pytest

from ownflow.agent import CATALOGUE, Agent
from ownflow.app.errors import UserError
from ownflow.app.offline import DEFAULT_FIELDS, outputs, run
from ownflow.app.pipeline import Pipeline, Step
from ownflow.app.sources import Frame, Sizing
from ownflow.app.sources.files import read_video
from tests.rigs.rtsp import H264, ffmpeg, make_clip
from tests.rigs.server import OWNFLOW, environment
from tests.rigs.waiting import wait_until


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    """Five frames of an odd size, at uneven times."""
    path = tmp_path_factory.mktemp("offline") / "Café: [red]take 1.mkv"
    filters = "select=not(between(n\\,2\\,4)),scale=97:73"
    ffmpeg(f"-f lavfi -i testsrc2=160x120:20:0.4 -vf {filters} -fps_mode vfr -c:v ffv1 -pix_fmt yuv444p", path)
    return path


def written(folder):
    """The arrays, the video's frames and the table's rows, checked to be equally long."""
    with h5py.File(folder / "fields.h5") as file:
        arrays = {name: dataset[:] for name, dataset in file.items()}
    with av.open(folder / "overlay.mp4") as container:
        video = list(container.decode())
    with (folder / "metrics.csv").open(newline="") as table:
        rows = list(csv.DictReader(table))
    assert {len(array) for array in arrays.values()} == {len(video)} == {len(rows)}
    assert [row["frame"] for row in rows] == [str(index) for index in range(len(rows))]
    return arrays, video, rows


def test_every_frame_and_field_is_written_as_the_agent_gives_it(clip, tmp_path, capsys):
    run(str(clip), tmp_path / "new" / "out", fields=list(CATALOGUE), device="cpu")
    arrays, video, rows = written(tmp_path / "new" / "out")
    for name, spec in CATALOGUE.items():
        assert (arrays[name].shape, arrays[name].dtype) == ((5, *spec.shape(73, 97)), spec.dtype)
    agent = Agent(device="cpu")
    for index, picture in enumerate(read_video(clip, print)):
        fields = agent.step(picture.frame(Sizing()).rgb, time=picture.time)
        assert np.array_equal(arrays["frame"][index], fields["frame"])
        assert np.allclose(arrays["flow"][index], fields["flow"], atol=0.02)
    times = [0, 0.05, 0.25, 0.3, 0.35]
    assert [frame.time for frame in video] == pytest.approx(times)
    assert [float(row["time"]) for row in rows] == pytest.approx(times)
    assert [float(row["dt"]) for row in rows] == pytest.approx([0, *np.diff(times)])
    assert all(np.isfinite(float(row[key])) for row in rows for key in ("S", "A", "E", "R", "surprise"))
    tile = video[-1].to_ndarray(format="rgb24")[20:73, :97].astype(np.float32)
    assert np.abs(cv2.blur(tile - arrays["frame"][-1, 20:], (9, 9))).mean() < 6
    assert "Wrote 5 frames at 97x73" in capsys.readouterr().err


def test_earlier_output_is_replaced_only_when_asked_and_only_by_a_sound_run(clip, tmp_path):
    (tmp_path / "metrics.csv").write_text("mine")
    (tmp_path / "notes.txt").write_text("mine")
    shutil.copy(clip, tmp_path / "overlay.mp4")
    for video, options, cause in [
        (clip, {"overwrite": False}, "already holds overlay.mp4, metrics.csv.*--overwrite"),
        (tmp_path / "overlay.mp4", {}, "would replace the input"),
        (tmp_path / "notes.txt", {}, "cannot read notes.txt"),
        ("rtsp://admin:hunter2@cam/live", {}, r"expected a video file.*rtsp://\*\*\*@cam"),
        (clip, {"fields": ["flow", "flwo"]}, "among frame, flow.*got 'flwo'"),
        (clip, {"fields": []}, "got none"),
        (clip, {"device": "abacus"}, "abacus"),
        (clip, {"checkpoint": tmp_path / "notes.txt"}, "notes.txt.*safetensors"),
        (clip, {"checkpoint": tmp_path / "absent"}, "absent: No such file"),
        (clip, {"checkpoint": tmp_path / "absent", "fresh": True}, "not both"),
    ]:
        with pytest.raises(UserError, match=cause):
            run(str(video), tmp_path, **{"overwrite": True} | options)
        assert (tmp_path / "metrics.csv").read_text() == "mine" and not (tmp_path / "fields.h5").exists()
    with pytest.raises(UserError, match="a file is in the way"):
        run(str(clip), tmp_path / "notes.txt")
    run(str(clip), tmp_path, overwrite=True)
    assert written(tmp_path)[0].keys() == set(DEFAULT_FIELDS)
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_a_checkpoint_brings_its_labels_and_a_folder_may_change_size(tmp_path):
    image = cv2.resize(np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8), (96, 72))
    for index, size in enumerate([(96, 72), (96, 72), (192, 144)]):
        cv2.imwrite(str(tmp_path / f"{index}.png"), cv2.resize(np.roll(image, index, 1), size))
    agent = Agent()
    agent.step(image[..., ::-1].copy())
    agent.teach("cup", 48, 36)
    agent.save(tmp_path / "taught")
    run(str(tmp_path), tmp_path / "out", fields=["labels"], checkpoint=tmp_path / "taught", learn=False)
    arrays, _, rows = written(tmp_path / "out")
    assert arrays["labels"].shape == (3, 72, 96) and arrays["labels"][0, 36, 48] == 1
    assert [row["cut"] for row in rows] == ["1", "0", "1"]
    with h5py.File(tmp_path / "out" / "fields.h5") as file:
        assert json.loads(file.attrs["about"])["labels"] == ["background", "cup"]


def test_a_truncated_file_is_run_as_far_as_it_goes(tmp_path, capsys):
    cut = make_clip(tmp_path / "cut.mp4", "96x72", 0.8, 15, f"{H264} -movflags faststart")
    cut.write_bytes(cut.read_bytes()[: cut.stat().st_size // 2])
    run(str(cut), tmp_path, fields=["flow"])
    assert 0 < len(written(tmp_path)[2]) < 12
    assert "Warning: cut.mp4 is truncated" in capsys.readouterr().err


def test_a_filling_disk_stops_the_run_while_the_files_can_still_be_closed(clip, tmp_path, monkeypatch):
    room = iter([2**40] * 3)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=next(room, outputs.RESERVE)))
    with pytest.raises(UserError, match=r"nearly full.*first 3 frames"):
        run(str(clip), tmp_path)
    assert len(written(tmp_path)[2]) == 3


def test_the_writer_holds_no_frames(tmp_path):
    """The learner's own memory is bounded, and tested with it."""
    with outputs.Outputs(tmp_path, [CATALOGUE["flow"]], (96, 72), {}) as files:
        tracemalloc.start()
        for index in range(200):
            frame = Frame(np.zeros((72, 96, 3), np.uint8), (96, 72), index / 30, 0)
            files.write(frame, Step({"flow": np.ones((72, 96, 2), np.float32)}, 0), {})
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert len(written(tmp_path)[2]) == 200 and peak < 30 * 72 * 96 * 11


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_in_a_terminal_it_shows_progress_and_an_interrupt_leaves_readable_files(tmp_path, number):
    long = make_clip(tmp_path / "long.mp4", "96x72", seconds=100)
    terminal, screen = pty.openpty()
    command = [*OWNFLOW, "run", long, "--out", tmp_path, "--fields", "flow,surprise"]
    env = environment() | {"OMP_NUM_THREADS": "1", "TERM": "xterm"}
    shown = bytearray()

    def watch():
        with suppress(OSError):
            while chunk := os.read(terminal, 4096):
                shown.extend(chunk)

    with subprocess.Popen(command, env=env, stderr=screen) as process:
        os.close(screen)
        (watcher := threading.Thread(target=watch)).start()
        try:
            wait_until(
                lambda: b"/3000" in shown and (tmp_path / "metrics.csv").read_text().count("\n") > 3,
                "rows",
                120,
            )
        finally:
            process.send_signal(number)
    watcher.join()
    os.close(terminal)
    count = len(written(tmp_path)[2])
    assert process.returncode == 128 + number and 3 <= count < 3000
    assert f"Stopped early. Wrote {count} frames".encode() in shown and b"Traceback" not in shown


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
