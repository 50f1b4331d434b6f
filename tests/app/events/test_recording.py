import io
import json
import math
import queue

import av
import cv2
import numpy as np
import pytest

from ownflow.agent import Agent
from ownflow.app.events.messages import Ended, Filmed, Rules, Started
from ownflow.app.events.monitor import Monitor
from ownflow.app.events.review import Review
from ownflow.app.events.settings import WatchSettings
from ownflow.app.events.watcher import Watcher
from ownflow.app.events.zones import parse_zones
from ownflow.app.pipeline import Pipeline
from tests.rigs.scripted import SIZE, SOURCE_SIZE, Learner, detection, fields, frame_of, observation, scenery, track

ZONES = parse_zones(["<door>=0.5,0,0.5,1"])


def with_clock(time):
    """A picture whose bottom left corner tells the time."""
    picture = scenery().copy()
    picture[200:, :40] = round(40 + 4 * time)
    return picture


def watch(seconds, script, **settings):
    watcher = Watcher(Rules(WatchSettings(**settings), ZONES))
    times = np.arange(10 * seconds) / 10
    return [update for time in times for update in watcher.update(observation(time, with_clock(time), **script(time)))]


def walker(time):
    """Crosses at 10 s."""
    return {"tracks": [track(83 + 30 * (time - 10))] if 8 < time < 12 else []}


def until_last(news):
    updates = []
    while not (word := news.get(timeout=60)).last:
        updates += word.updates
    return [*updates, *word.updates]


def played(clip):
    with av.open(io.BytesIO(clip)) as container:
        codec = container.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt, (codec.width, codec.height)) == ("h264", "yuv420p", SIZE)
        return [(frame.time, frame.to_ndarray(format="rgb24")) for frame in container.decode(video=0)]


def clock(picture):
    return (picture[-12:-4, 4:12].mean() - 40) / 4


def decoded(jpeg):
    return cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR_RGB)


def test_a_snapshot_has_the_sources_size_and_a_clip_starts_earlier_and_keeps_time():
    started, filmed = watch(14, walker)
    snapshot, frames = decoded(started.stills.snapshot), played(filmed.clip)
    assert snapshot.shape[1::-1] == SOURCE_SIZE
    assert np.abs(snapshot.astype(int) - with_clock(10)).mean() < 5
    assert 4.5 < clock(frames[0][1]) < 6.5
    assert clock(frames[-1][1]) == pytest.approx(12, abs=0.7)
    assert frames[-1][0] == pytest.approx(7, abs=1)


@pytest.mark.parametrize("clip_seconds", [20, 5])
def test_the_clip_of_a_left_thing_shows_it_being_put_down(clip_seconds):
    def script(time):
        return {"changes": [{"kind": "left", "key": 1, "box": (9, 9, 20, 20), "track": None, "seconds": time - 8}]}

    started, filmed = watch(30, script, clip_seconds=clip_seconds)
    assert started.event.start == 23
    assert 2.5 < clock(played(filmed.clip)[0][1]) < 4.5


def test_the_clip_of_a_slow_camera_has_the_picture_before():
    watcher = Watcher(Rules(WatchSettings(), ZONES))
    looks = [observation(time, with_clock(time), tracks=[track(65 + time)]) for time in (0, 10, 20, 30)]
    _, filmed = (update for seen in looks for update in watcher.update(seen))
    assert [(time, round(clock(picture))) for time, picture in played(filmed.clip)] == [(0, 10), (2.5, 20)]


def test_what_is_ignored_is_in_no_picture_even_from_just_before():
    started, filmed = watch(14, lambda time: walker(time) | {"ignored": [(0.5, 0, 1, 1)] if time > 9 else []})
    snapshot, thumbnail = map(decoded, (started.stills.snapshot, started.stills.thumbnail))
    for picture in (snapshot, thumbnail, *(frame for _, frame in played(filmed.clip))):
        width = picture.shape[1]
        assert np.abs(picture[:, round(0.6 * width) :].astype(int) - 128).max() < 8
        assert picture[:, : round(0.4 * width)].std() > 20


def test_pictures_can_be_turned_off():
    (started,) = watch(14, walker, pictures=False)
    assert started.stills is None


def test_the_monitor_silences_the_agent_and_hands_over_all_when_it_stops():
    news, learner = queue.SimpleQueue(), Learner()
    monitor = Monitor(news.put)
    monitor.configure(Rules(WatchSettings(), usual=[detection("unusual", signatures={"fast": [1, 2]})]))
    for tick in range(10):
        monitor.observe(frame_of(tick / 10), fields(tracks=[track(20, label="cup")]), learner)
    monitor.configure(None)
    assert [type(update) for update in until_last(news)] == [Started, Filmed, Ended]
    assert learner.accepted == [[1, 2]]


def test_a_failure_in_the_monitor_spares_the_learner_and_watching_resumes(monkeypatch, caplog):
    monkeypatch.setattr("ownflow.app.events.monitor._REST", 0)
    news = queue.SimpleQueue()
    monitor = Monitor(news.put)
    monitor.configure(Rules(WatchSettings(pictures=False)))
    for tick in range(10):
        cup = track(20 if tick else math.nan, label="cup")
        monitor.observe(frame_of(tick / 10), fields(tracks=[cup]), Learner())
    monitor.configure(None)
    assert until_last(news) == []
    assert "finite number" in caplog.text
    assert [type(update) for update in until_last(news)] == [Started, Ended]


def test_a_review_lists_finished_events_and_replaces_only_its_own_files(tmp_path):
    (tmp_path / "review").mkdir()
    for name in ("7.mp4", "notes.jpg"):
        (tmp_path / "review" / name).touch()
    with Review(tmp_path, "<yard>", ZONES) as review:
        for tick in range(20):
            review.observe(frame_of(tick / 10), fields(tracks=[track(50 + 3 * tick, label="<cat>")]), Learner())
    events = [json.loads(line) for line in (tmp_path / "events.jsonl").read_text().splitlines()]
    assert [(e["id"], e["kind"], e["start"], e["end"]) for e in events] == [
        (1, "seen", 0, 1.9),
        (2, "crossed", 1.1, 1.1),
    ]
    page = (tmp_path / "review.html").read_text()
    assert "&lt;cat&gt; crossed &lt;door&gt;, to its left" in page
    assert not any(name in page for name in ("<cat>", "<door>", "<yard>"))
    pictures = {path.name for path in (tmp_path / "review").iterdir()}
    assert pictures == {"notes.jpg"} | {f"{n}.{kind}" for n in (1, 2) for kind in ("jpg", "thumbnail.jpg", "mp4")}
    assert all(f'"review/{name}"' in page for name in pictures - {"notes.jpg"})


def test_a_real_agent_s_changes_and_a_covered_lens_become_events(tmp_path):
    pipeline, noise = Pipeline(Agent("cpu", models=tmp_path)), np.random.default_rng(0)
    with Review(tmp_path, "hall", settings=WatchSettings(left_seconds=4, taken_seconds=4)) as review:
        for second in np.arange(0, 15, 0.4):
            picture, x = scenery() // 2 + noise.integers(0, 3, scenery().shape, np.uint8), 40 if second < 5 else 240
            picture[100:140, x : x + 40] = 250, 220, 30
            frame = frame_of(second, picture if second < 12 else np.full_like(picture, 60))
            review.observe(frame, pipeline.step(frame, learn=False).fields, pipeline.agent)
    events = [json.loads(line) for line in (tmp_path / "events.jsonl").read_text().splitlines()]
    boxes = {"taken": [20, 50, 40, 70], "left": [120, 50, 140, 70], "blocked": [0, 0, *SIZE]}
    assert sorted(event["kind"] for event in events) == sorted(boxes)
    assert all(event["box"] == pytest.approx(boxes[event["kind"]], abs=3) and event["clip"] for event in events)
