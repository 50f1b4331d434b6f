import sqlite3
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ownflow.app.errors import NotFound
from ownflow.app.events.counts import as_csv, counts
from ownflow.app.events.messages import Stills
from ownflow.app.events.settings import EventSettings
from ownflow.app.events.storage import queries
from ownflow.app.events.storage.pictures import Pictures
from ownflow.app.events.storage.retention import prune
from ownflow.app.events.storage.schema import NewerFormat, connect_to_write
from ownflow.app.events.storage.writer import Writer
from ownflow.app.events.zones import parse_zones
from tests.rigs.scripted import crossing, detection

STILLS = Stills(bytes(90_000), bytes(10_000))
DAY = 86400


def open_writer(folder):
    writer = Writer(connect_to_write(folder / "events.sqlite"), Pictures(folder / "pictures"))
    writer.db.execute("PRAGMA synchronous = OFF")
    return writer


@pytest.fixture
def writer(tmp_path):
    with closing((writer := open_writer(tmp_path)).db):
        yield writer


def pictures(folder):
    return sorted(path.name for path in folder.glob("pictures/*/*"))


def stored(writer):
    return queries.page(writer.db, queries.Filter(limit=1000))


def prune_fully(writer, now, **settings):
    while prune(writer, EventSettings(**settings), now):
        pass


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """The clock jumps back and forth."""
    with closing((writer := open_writer(tmp_path_factory.mktemp("mixed"))).db):
        for n in range(200):
            event = detection(["seen", "left", "taken"][n % 3], 100 * n + 9000 * (n % 7), label=["Öl", None][n % 4 > 0])
            writer.start("ab"[n % 5 > 1], event, None)
        yield writer


@settings(max_examples=60)
@given(
    st.sampled_from(["", "a", "nowhere"]),
    st.lists(st.sampled_from(["seen", "left", "blocked"])),
    st.sampled_from(["", "öL"]),
    st.none() | st.integers(0, 800).map(lambda n: 100 * n),
    st.none() | st.integers(0, 800).map(lambda n: 100 * n),
    st.sampled_from(["oldest", "newest"]),
)
def test_pages_hold_exactly_what_passes_the_filter(mixed, stream, kinds, label, since, until, order):
    expected = [
        event.id
        for event in stored(mixed)
        if stream in ("", event.stream) and (not kinds or event.kind in kinds) and (not label or event.label)
        if (since is None or since <= event.start) and (until is None or event.start < until)
    ]
    found, bound = [], {}
    wanted = {"stream": stream, "kind": kinds, "label": label, "since": since, "until": until, "order": order}
    while page := queries.page(mixed.db, queries.Filter(**wanted, **bound, limit=37)):
        found += [event.id for event in page]
        bound = {"after" if order == "oldest" else "before": found[-1]}
    assert found == (expected if order == "oldest" else expected[::-1])


def test_resuming_after_an_event_gives_the_ends_of_earlier_ones_too(writer):
    first, second = (writer.start("a", detection(), None) for _ in range(2))
    writer.end(first, 1001)
    third = writer.start("a", crossing(1002), None)

    def after(number):
        found = queries.announcements(writer.db, queries.position_after(writer.db, number), 100)
        return [(each.id, each.phase, each.end) for each in found]

    assert after(0) == [(first, "start", None), (second, "start", None), *after(second)]
    writer.delete(second)
    assert after(second) == [(first, "end", 1001), (third, "start", 1002)]
    assert after(third) == after(None) == []


def test_deleting_takes_the_pictures_and_the_count_but_not_the_id_or_the_mark(writer, tmp_path):
    number = writer.start("a", crossing(1000), STILLS)
    writer.add_clip(number, b"clip")
    writer.mark_usual(number)
    assert len(pictures(tmp_path)) == 3
    writer.delete(number)
    writer.add_clip(number, b"late")
    assert pictures(tmp_path) == queries.tallies(writer.db, "a", 0, 2000, 2000) == []
    with pytest.raises(NotFound):
        queries.event(writer.db, number)
    assert writer.start("a", detection(), None) > number
    assert [event.id for event in queries.marked_usual(writer.db)] == [number]
    assert writer.unmark_usual(number) == "a"
    assert queries.usual(writer.db, "a") == []


def test_old_events_go_but_their_counts_and_what_still_lasts_stay(writer, tmp_path):
    writer.set_zones("a", parse_zones(["door=0,0,1,1"]))
    lasting = writer.start("a", detection(start=DAY), None)
    _, recent = (writer.start("a", crossing(day * DAY), STILLS) for day in (5.99, 6.01))
    prune_fully(writer, 20 * DAY)
    assert [event.id for event in stored(writer)] == [lasting, recent]
    assert len(pictures(tmp_path)) == 2
    assert queries.tallies(writer.db, "a", 0, 9 * DAY, 9 * DAY)[0].crossings == 2
    prune_fully(writer, 500 * DAY)
    assert queries.tallies(writer.db, "a", 0, 9 * DAY, DAY) == []


def test_over_its_size_the_store_drops_routine_pictures_first(writer, tmp_path):
    writer.start("a", detection("left", 0, end=1), STILLS)
    for second in range(1, 31):
        writer.start("a", crossing(second), STILLS)
    prune_fully(writer, 31, keep_gigabytes=0.001)
    assert [event.id for event in stored(writer) if event.snapshot] == [1, *range(25, 32)]
    assert len(stored(writer)) == 31
    assert sum(path.stat().st_size for path in tmp_path.glob("pictures/*/*")) == 800_000


def test_without_pictures_to_drop_the_oldest_events_go(writer):
    with writer.db:
        for second in range(5000):
            writer.insert("a", detection(start=second, end=second + 1, label="a long name " * 10))
    prune_fully(writer, 5000, keep_gigabytes=0.001)
    assert 0.7e6 < queries.database_bytes(writer.db) <= 1e6
    assert queries.event(writer.db, 5000)
    assert stored(writer)[0].id > 1


def test_recovery_ends_open_events_and_clears_what_a_crash_left(writer, tmp_path):
    number = writer.start("a", detection(), STILLS)
    writer.set_mark("alive", 1234)
    for name in ("2.jpg", ".draft-x"):
        writer.pictures.path(2, name).touch()
    writer.recover()
    assert queries.event(writer.db, number).end == 1234
    assert pictures(tmp_path) == ["1.jpg", "1.thumbnail.jpg"]


def test_a_newer_format_is_left_alone(tmp_path):
    with closing(sqlite3.connect(tmp_path / "events.sqlite")) as db:
        db.execute("PRAGMA user_version = 2")
    before = (tmp_path / "events.sqlite").read_bytes()
    with pytest.raises(NewerFormat, match="newer release"):
        open_writer(tmp_path)
    assert (tmp_path / "events.sqlite").read_bytes() == before


def test_counts_go_by_line_direction_label_and_period(writer):
    for start, direction, label in [
        (99, "left", None),
        (100, "left", "=cat"),
        (110, "left", None),
        (170, "right", None),
    ]:
        writer.count("a", crossing(start, direction, label=label))
    tallies = queries.tallies(writer.db, "a", 100, 1000, 60)
    zones = parse_zones(["door=0,0,1,1", "gate=0,1,1,0", "yard=0,0,1,0,1,1"])
    periods = [{"time": 100, "left": 2, "right": 0}, {"time": 160, "left": 0, "right": 1}]
    assert counts(zones, tallies, {"yard": 3}, periods=True).model_dump() == {
        "lines": {
            "door": {"left": 2, "right": 1, "labels": {"=cat": {"left": 1, "right": 0}}, "periods": periods},
            "gate": {"left": 0, "right": 0, "labels": {}, "periods": []},
        },
        "areas": {"yard": 3},
    }
    rows = [row.partition(",")[2] for row in as_csv(tallies).splitlines()]
    assert rows == ["line,direction,label,count", "door,left,,1", "door,left,'=cat,1", "door,right,,1"]
