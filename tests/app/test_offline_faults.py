"""What is left when `ownflow run` is stopped, or cannot write."""

import os
import pty
import resource
import select
import shutil
import signal
import subprocess
import tracemalloc
from contextlib import contextmanager
from types import SimpleNamespace

import av
import h5py
import numpy as np
import pytest

from ownflow.agent import CATALOGUE, Agent
from ownflow.app.errors import UserError
from ownflow.app.offline import running
from ownflow.app.offline.outputs import RESERVE, Outputs
from ownflow.app.sources import Frame
from tests.rigs.results import record, run, table, written
from tests.rigs.rtsp import make_clip
from tests.rigs.server import OWNFLOW, PATIENCE, environment


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return make_clip(tmp_path_factory.mktemp("offline") / "long.mp4", "96x72", seconds=100)


@contextmanager
def largest_file(size):
    """As after `ulimit -f`, or at FAT32's 4 GiB."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


class Noise(dict):
    """Stands for a frame's fields where only the writing matters."""

    tracks = ()

    def __init__(self, index):
        super().__init__(frame=np.random.default_rng(index).integers(0, 256, (72, 96, 3), np.uint8))

    def write(self, outputs, index):
        outputs.write(index, Frame(self["frame"], (96, 72), index / 30, 0), self, {"frame": index})


def test_a_file_that_can_grow_no_more_stays_readable(clip, tmp_path):
    with largest_file(600_000), pytest.raises(UserError, match=r"fields\.h5: file too large.*first \d frames") as error:
        run(clip, "--out", tmp_path)
    count = len(written(tmp_path)[2])
    assert f"first {count} frames" in str(error.value)
    assert not record(tmp_path)["finished"] and record(tmp_path)["videos"][0]["frames"] == count


def test_a_run_that_cannot_write_one_frame_leaves_nothing(clip, tmp_path):
    with largest_file(20_000), pytest.raises(UserError, match=r"file too large\. Nothing was written"):
        run(clip, "--out", tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("limit", range(60_000, 1_500_000, 290_001))
def test_wherever_a_write_fails_the_frames_before_it_are_whole(tmp_path, limit):
    with largest_file(limit), pytest.raises(UserError), Outputs(tmp_path, [CATALOGUE["frame"]], (96, 72)) as outputs:
        for index in range(100):
            Noise(index).write(outputs, index)
    frames = written(tmp_path)[0]["frame"]
    assert len(frames) == outputs.count >= limit // (72 * 96 * 3) - 1
    assert all(np.array_equal(frame, Noise(index)["frame"]) for index, frame in enumerate(frames))


def test_files_that_were_never_closed_open(tmp_path):
    """As after `kill -9`."""
    with Outputs(tmp_path, [CATALOGUE["frame"]], (96, 72)) as outputs:
        for index in range(150):
            Noise(index).write(outputs, index)
        outputs.describe({})
        left = shutil.copytree(tmp_path, tmp_path / "left")
    with h5py.File(left / "fields.h5") as file, av.open(left / "overlay.mp4") as video:
        assert len(file["frame"]) == len(table(left / "metrics.csv")) == 150
        assert sum(1 for _ in video.decode()) >= 60


@pytest.mark.parametrize("frames", [0, 3])
def test_overwriting_on_a_full_disk_keeps_the_earlier_results(clip, tmp_path, monkeypatch, frames):
    run(clip, "--out", tmp_path, "--frames", ":2")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    room = iter([2**40] * frames)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=next(room, RESERVE)))
    with pytest.raises(UserError, match=r"nearly full.*earlier results are untouched"):
        run(clip, "--out", tmp_path, "--overwrite")
    if frames:
        assert len(written(tmp_path / "unfinished")[2]) == frames
        shutil.rmtree(tmp_path / "unfinished")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_weights_that_diverge_do_not_replace_the_last_checkpoint(clip, tmp_path, monkeypatch):
    step = running.Pipeline.step

    def spoiled(pipeline, frame, learn):
        if frame.time > 0.11:
            for weight in pipeline.agent.network.parameters():
                weight.data.fill_(np.nan)
        return step(pipeline, frame, learn)

    monkeypatch.setattr(running, "SAVE_INTERVAL", 0)
    monkeypatch.setattr(running.Pipeline, "step", spoiled)
    with pytest.raises(UserError, match=r"diverged at frame 4 .*first 4 frames"):
        run(clip, "--out", tmp_path, "--plain")
    assert len(written(tmp_path)[2]) == 4
    assert Agent.load(tmp_path / "checkpoint.safetensors", "cpu").steps > 0


def test_the_writer_holds_no_frames(tmp_path):
    """The learner's own memory is bounded, and tested with it."""
    with Outputs(tmp_path, [CATALOGUE["frame"]], (96, 72)) as outputs:
        tracemalloc.start()
        for index in range(200):
            Noise(index).write(outputs, index)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert len(written(tmp_path)[2]) == 200 and peak < 60 * 72 * 96 * 3


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_run_after_its_frame(clip, tmp_path, monkeypatch, capsys, number):
    step = running.Pipeline.step

    def signalled(pipeline, frame, learn):
        if frame.time > 0.05:
            signal.raise_signal(number)
        return step(pipeline, frame, learn)

    monkeypatch.setattr(running.Pipeline, "step", signalled)
    with pytest.raises(SystemExit, match=str(128 + number)):
        run(clip, "--out", tmp_path)
    assert len(written(tmp_path)[2]) == 3 and "Stopped early. Wrote 3 frames" in capsys.readouterr().err


def test_a_terminal_shows_progress_and_closing_it_leaves_every_file_whole(clip, tmp_path):
    terminal, screen = pty.openpty()
    command = ["env", "--default-signal=HUP", *OWNFLOW, "run", clip, "--out", tmp_path, "--threads", "1"]
    with subprocess.Popen(command, env=environment() | {"TERM": "xterm"}, stderr=screen) as process:
        os.close(screen)
        shown, ending = b"", signal.SIGKILL
        try:
            while b"/3000" not in shown or len(table(tmp_path / "metrics.csv")) < 3:
                assert select.select([terminal], [], [], PATIENCE)[0]
                shown += os.read(terminal, 4096)
            ending = signal.SIGHUP
        finally:
            os.close(terminal)
            process.send_signal(ending)
    assert process.returncode == 128 + signal.SIGHUP and 3 <= len(written(tmp_path)[2]) < 3000
    assert Agent.load(tmp_path / "checkpoint.safetensors", "cpu").steps > 0
