"""The store and delivery through outages, with a scripted worker."""

import asyncio
import base64
import hmac
import itertools
import json
import logging
import re
import shutil
import time
from contextlib import asynccontextmanager
from functools import wraps
from types import SimpleNamespace

import pytest
import trustme
from pydantic import ValidationError

from ownflow.app.errors import explain
from ownflow.app.events.messages import Ended, News, Started, Stills
from ownflow.app.events.service import Events
from ownflow.app.events.settings import EventSettings
from ownflow.app.events.storage import queries
from ownflow.app.events.zones import parse_zones
from tests.rigs.receivers import Broker, Hook
from tests.rigs.scripted import crossing, detection
from tests.rigs.waiting import wait_until

STILLS = Stills(b"snapshot", b"thumbnail")


def in_a_loop(test):
    return wraps(test)(lambda **fixtures: asyncio.run(test(**fixtures)))


async def until(condition, what):
    return await asyncio.to_thread(wait_until, condition, what)


class Camera:
    def __init__(self, events, name):
        self.events, self.stream, self._numbers = events, events.add(name), itertools.count(1)
        self.stream.attach(lambda rules: rules or self.stream.receive(News([], {}, last=True)))
        self.stream.show_state("running", None)

    def start(self, event):
        self.stream.receive(News([Started(number := next(self._numbers), event, STILLS)], {}))
        return number

    def cross(self, **about):
        self.start(crossing(time.time(), **about))

    async def stored(self, count):
        async with asyncio.timeout(60):
            while len(events := await self.events.store.read(queries.page, queries.Filter(limit=1000))) < count:
                await asyncio.sleep(0.01)
        return events


@asynccontextmanager
async def running(folder, name="yard", **settings):
    events = Events(EventSettings(**settings), folder / "events")
    events.start()
    try:
        yield Camera(events, name)
    finally:
        await events.stop()


@in_a_loop
async def test_on_a_full_disk_events_wait_and_none_is_announced_before_it_is_stored(tmp_path):
    async with running(tmp_path) as camera:
        store = camera.events.store
        await store.write(lambda writer: writer.db.execute("PRAGMA max_page_count = 1").close())
        for number in range(60):
            camera.cross(track=number, label="a long name " * 5)
        assert "disk is full" in (await until(lambda: camera.events.problems, "a full disk"))[0]
        told = await store.read(queries.announcements, 0, 100)
        assert len(told) == len(await camera.stored(0)) < 60
        await store.write(lambda writer: writer.db.execute("PRAGMA max_page_count = 99999").close())
        assert [event.track for event in await camera.stored(60)] == list(range(60))
        await until(lambda: not camera.events.problems, "the end of the complaint")


@in_a_loop
async def test_pictures_leave_the_last_of_the_disk_to_events(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10e6))
    async with running(tmp_path) as camera:
        camera.cross()
        assert not (await camera.stored(1))[0].snapshot
        assert camera.events.problems == ["events are stored without pictures: the disk is nearly full"]


@in_a_loop
async def test_a_damaged_store_is_set_aside(tmp_path):
    (tmp_path / "events").mkdir()
    (tmp_path / "events/events.sqlite").write_bytes(b"no database" * 100)
    async with running(tmp_path) as camera:
        camera.cross()
        await camera.stored(1)
    assert next(tmp_path.glob("events/damaged-*/events.sqlite")).read_bytes() == b"no database" * 100


@in_a_loop
async def test_a_lost_worker_ends_its_events_and_a_removed_stream_leaves_nothing(tmp_path):
    async with running(tmp_path) as camera:
        await camera.stream.set_zones(parse_zones(["door=0,0,1,1"]))
        camera.start(detection(start=time.time()))
        camera.stream.detach()
        Camera(camera.events, "other").cross()
        assert (await camera.stored(2))[0].end
        await camera.events.remove("yard")
        assert [event.stream for event in await camera.stored(0)] == ["other"]
        assert not await camera.events.add("yard").zones()
    assert sorted(path.name for path in tmp_path.glob("events/pictures/*/*")) == ["2.jpg", "2.thumbnail.jpg"]


@in_a_loop
async def test_an_oddity_that_is_marked_while_it_lasts_is_accepted_in_full_at_its_end(tmp_path):
    async with running(tmp_path) as camera:
        number = camera.start(oddity := detection("unusual", time.time(), signatures={"fast": "its start"}))
        await camera.events.set_usual((await camera.stored(1))[0].id, True)
        ended = oddity.model_copy(update={"end": time.time(), "signatures": {"fast": "its whole path"}})
        camera.stream.receive(News([Ended(number, ended)], {}))
        assert camera.stream.rules.usual == [ended]
    async with running(tmp_path) as camera:
        await until(lambda: camera.stream.loaded, "the stored rules")
        assert camera.stream.rules.usual == [ended]


@in_a_loop
async def test_a_webhook_gets_its_kinds_signed_in_order_through_an_outage_and_a_restart(tmp_path, caplog):
    caplog.set_level(logging.DEBUG, "ownflow")
    with Hook() as hook:
        address = f"{hook.url.replace('//', '//me:hush1@')}/hush2?key=hush3"
        settings = {"webhook": address, "webhook_kinds": "crossed,left"}
        async with running(tmp_path, **settings) as camera:
            camera.cross()
            await until(lambda: hook.posts, "a post")
            hook.status = 503
            camera.start(detection("seen", time.time()))
            camera.start(detection("left", time.time()))
            (problem,) = await until(lambda: camera.events.problems, "the refusal")
        hook.status = 200
        async with running(tmp_path, **settings) as camera:
            camera.cross()
            await until(lambda: len(hook.posts) >= 4, "the backlog")
    assert [(each["id"], each["phase"]) for each in hook.events()] == [
        (1, "start"),
        (3, "start"),
        (3, "end"),
        (4, "start"),
    ]
    assert "status 503" in problem
    assert "hush" not in problem + caplog.text
    key = base64.b64decode((tmp_path / "events/webhook-secret").read_text().removeprefix("whsec_"))
    for post in hook.posts:
        signed = f"{post.headers['webhook-id']}.{post.headers['webhook-timestamp']}.".encode() + post.body
        assert (
            post.headers["webhook-signature"] == "v1," + base64.b64encode(hmac.digest(key, signed, "sha256")).decode()
        )
        assert (post.path, post.headers["authorization"]) == ("/hush2?key=hush3", "Basic bWU6aHVzaDE=")
    assert len({post.headers["webhook-id"] for post in hook.posts}) == 4


@in_a_loop
async def test_mqtt_loses_nothing_through_an_outage_and_a_restart(tmp_path, caplog):
    def announced():
        return list(dict.fromkeys(json.loads(each)["id"] for each in broker.payloads("ownflow/yard/events")))

    caplog.set_level(logging.DEBUG, "ownflow")
    with Broker(tmp_path) as broker:
        address = f"mqtt://me:hush@127.0.0.1:{broker.port}"
        async with running(tmp_path, mqtt=address) as camera:
            camera.cross()
            await until(announced, "an event")
            broker.stop()
            await until(lambda: camera.events.problems, "the outage")
            camera.cross()
            broker.start()
            await until(lambda: announced() == [1, 2], "the event of the outage")
            broker.stop()
            camera.cross()
            await camera.stored(3)
        broker.start()
        async with running(tmp_path, mqtt=address):
            await until(lambda: announced() == [1, 2, 3], "the event from before the restart")
        await until(lambda: broker.latest()["ownflow/status"] == b"offline", "the goodbye")
    topics = [topic.removeprefix("ownflow/yard/") for topic, _ in broker.messages]
    assert topics.index("snapshot") < topics.index("alerts")
    assert broker.latest()["ownflow/yard/snapshot"] == STILLS.snapshot
    assert "hush" not in caplog.text


@in_a_loop
async def test_home_assistant_discovers_entities_that_have_states_and_loses_removed_ones(tmp_path):
    def configs():
        found = {topic: payload for topic, payload in broker.latest().items() if topic.startswith("homeassistant/")}
        return {topic: json.loads(payload) for topic, payload in found.items()}

    def states():
        latest = broker.latest()
        return {each["name"]: latest.get(each.get("state_topic") or each["image_topic"]) for each in configs().values()}

    with Broker(tmp_path) as broker:
        settings = {"mqtt": f"mqtt://127.0.0.1:{broker.port}", "mqtt_kinds": "crossed,left"}
        async with running(tmp_path, "Двор #1+", **settings) as camera:
            await camera.stream.set_zones(parse_zones(["a/b=0,0,1,1", "yard=0,0,1,0,1,1"]))
            camera.cross(zone="a/b")
            number = camera.start(left := detection("left", time.time()))
            expected = {"Camera": b"online", "Snapshot": b"snapshot", "Left": b"ON", "In yard": b"0"}
            expected |= {"a/b left today": b"1", "a/b right today": b"0"}
            await until(lambda: states().items() > expected.items() and states()["Event"], "the states")
            assert states().keys() == {*expected, "Event"}
            for topic, config in configs().items():
                assert re.fullmatch(rf"homeassistant/\w+/{config['unique_id']}/config", topic, re.ASCII)
                assert re.fullmatch(r"[\w-]+", config["unique_id"], re.ASCII)
                assert {broker.latest()[each["topic"]] for each in config["availability"]} == {b"online"}
                if config["name"] == "Event":
                    assert json.loads(states()["Event"])["event_type"] in config["event_types"]
            camera.stream.receive(News([Ended(number, left.model_copy(update={"end": time.time()}))], {"yard": 2}))
            await until(lambda: (states()["Left"], states()["In yard"]) == (b"OFF", b"2"), "the change")
        async with running(tmp_path, "other", **settings):
            await until(lambda: {each["device"]["name"] for each in configs().values()} == {"other"}, "the removal")


@in_a_loop
async def test_a_brokers_certificate_is_checked(tmp_path):
    authority = trustme.CA()
    issued, files = authority.issue_cert("127.0.0.1"), [tmp_path / name for name in ("cert", "key", "ca")]
    for pem, path in zip((issued.cert_chain_pems[0], issued.private_key_pem, authority.cert_pem), files, strict=True):
        pem.write_to_path(path)
    with Broker(tmp_path, files[:2]) as broker:
        address = f"mqtts://127.0.0.1:{broker.tls_port}"
        async with running(tmp_path, mqtt=address) as camera:
            assert "certificate" in (await until(lambda: camera.events.problems, "the refusal"))[0]
        async with running(tmp_path, mqtt=address, mqtt_ca=files[2]):
            await until(lambda: broker.payloads("ownflow/status"), "the greeting")


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ({"mqtt": "me:hush@broker"}, "mqtt: must start with mqtt://"),
        ({"webhook": "https://me:hush@:x/hush"}, "webhook: has no valid host"),
        ({"mqtt_kinds": "left,lost"}, "mqtt_kinds.1: must be 'unusual'"),
        ({"mqtt_prefix": "home/#"}, "mqtt_prefix: must be letters"),
    ],
)
def test_a_bad_setting_is_refused_without_its_secret(setting, cause):
    with pytest.raises(ValidationError) as refusal:
        EventSettings(**setting)
    assert cause in (message := explain(refusal.value.errors()))
    assert "hush" not in message
