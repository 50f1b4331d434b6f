"""Each example, run as a user runs it, on a clip whose content is known."""

import re
import runpy
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import pytest

from tests.rigs.rtsp import make_clip
from tests.rigs.server import STREAMS, environment, serve, without_click_model

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """A still scene with a blue patch, which a red block crosses low down in a part of each lap."""
    folder = tmp_path_factory.mktemp("examples")
    (folder / "scene").mkdir()
    random = np.random.default_rng(0)
    wall = cv2.resize(random.uniform(60, 160, (9, 12, 3)), (96, 72), interpolation=cv2.INTER_CUBIC)
    for index in range(80):
        image = wall + random.normal(0, 1, wall.shape)
        image[12:28, 12:28] = (240, 60, 20)
        if index >= 20:
            left = 2 * (index - 20) - 16
            image[44:62, max(left, 0) : max(left + 16, 0)] = (20, 20, 240)
        cv2.imwrite(str(folder / "scene" / f"{index}.png"), image.astype(np.uint8))
    with serve(folder, "scene=scene", token="example", plain=True, models=without_click_model(folder)) as server:
        server.change("scene", learning=False)  # No example needs it, and it is most of a step's cost.
        server.wait_running("scene")
        yield server


def lines(name, *arguments, count=None, folder=None, token=None):
    """What an example prints: all of it, or the first lines of one that never ends."""
    command = [sys.executable, "-u", EXAMPLES / name, *arguments]
    env = environment(token=token) | {"OMP_NUM_THREADS": "1"}
    with subprocess.Popen(command, env=env, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        (deadline := threading.Timer(120, process.kill)).start()
        printed = list(islice(process.stdout, count))
        if count:
            process.kill()
        status = process.wait()
        deadline.cancel()
    assert len(printed) == count if count else status == 0
    return printed


def client(server, name, *arguments, **options):
    stream = f"{server.url}{STREAMS}/scene"
    return lines(name, *arguments, stream, folder=server.folder, token=server.token, **options)


def numbers(line):
    return [float(number) for number in re.findall(r"[-+]?\d+(?:\.\d+)?", line)]


def test_flow_to_numpy(server):
    (line,) = client(server, "flow_to_numpy.py")
    assert "flow (72, 96, 2)" in line and 0 < numbers(line)[0] <= server.status("scene")["seq"]


def test_subscribe(server):
    seqs = [numbers(line)[0] for line in client(server, "subscribe.py", count=5)]
    assert seqs == sorted(set(seqs))


def test_alert_on_event(server):
    server.call("PUT", "scene/zones", json=[{"name": "gate", "points": [[0.5, 0], [0.5, 1]]}])
    server.change("scene", paused=True)
    with ThreadPoolExecutor(1) as pool:
        printed = pool.submit(client, server, "alert_on_event.py", count=1)
        while not printed.done():  # Frame by frame, since a slow machine would drop too many to follow the block.
            server.call("POST", "scene/step")
    server.change("scene", paused=False)
    (line,) = printed.result()
    assert "crossed gate" in line
    assert cv2.imread(str(server.folder / line.split()[-1])).shape == (72, 96, 3)


def test_follow_object(server):
    for line in client(server, "follow_object.py", "patch", "20", "20", count=3):
        x, y, _, _ = numbers(line)
        assert line.startswith("patch at") and 12 <= x < 28 and 12 <= y < 28
    assert "patch" in server.status("scene")["labels"]


def test_own_loop_resumes(tmp_path, monkeypatch, capsys):
    def printed():
        runpy.run_path(str(EXAMPLES / "own_loop.py"))
        return capsys.readouterr().out.splitlines()

    monkeypatch.setattr(sys, "argv", ["own_loop.py", str(make_clip(tmp_path / "clip.mp4", "96x72", seconds=0.1))])
    monkeypatch.chdir(tmp_path)
    first, second = printed(), printed()
    assert len(first) == len(second) == 3
    assert 0 < numbers(first[-1])[0] < numbers(second[-1])[0]
    assert numbers(first[0])[1] == 0 < numbers(first[-1])[1]
