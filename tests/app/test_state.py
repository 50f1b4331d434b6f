from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ownflow.agent import Checkpoint, CheckpointError
from ownflow.app.errors import UserError
from ownflow.app.state import checkpoints
from ownflow.app.state.folder import open_state_folder
from ownflow.app.state.profile import Camera, Profile


def state(steps, records=()):
    arrays = {"w": np.full(50, steps, np.float32), "count": np.array(steps)}
    pictures = {f"frame-{n}": {"rgb": np.full((4, 4, 3), n, np.uint8)} for n in records}
    return Checkpoint({"steps": steps}, arrays, arrays, {"labels": [steps]}, pictures)


@pytest.fixture
def folder(tmp_path):
    with open_state_folder(tmp_path / "state") as folder:
        yield folder


def test_a_record_is_written_once_and_removed_when_neither_slot_needs_it(folder):
    store, records = folder.checkpoints("a"), folder.root / "streams/a/learned/records"
    store.save(state(1, [1, 2]), both_slots=False)
    inode = (records / "frame-2.safetensors").stat().st_ino
    for steps, kept in ((2, "123"), (3, "23")):
        store.save(state(steps, [2, 3]), both_slots=False)
        assert sorted(path.stem for path in records.iterdir()) == [f"frame-{n}" for n in kept]
        assert (records / "frame-2.safetensors").stat().st_ino == inode


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.tuples(st.sets(st.integers(0, 4)), st.booleans(), st.integers(0, 7), st.booleans()), max_size=5))
def test_wherever_writing_fails_the_last_whole_save_or_a_newer_one_loads(tmp_path_factory, saves):
    write, room = checkpoints.write_atomically, 0

    def failing(path, data):
        nonlocal room
        if (room := room - 1) < 0:
            raise OSError
        write(path, data)

    with open_state_folder(tmp_path_factory.mktemp("state")) as folder, pytest.MonkeyPatch.context() as patch:
        store, states, safe = folder.checkpoints("a"), [state(0)], 0
        store.save(states[0], both_slots=False)
        patch.setattr(checkpoints, "write_atomically", failing)
        for steps, (records, both, writes, restart) in enumerate(saves, 1):
            room = writes
            states.append(state(steps, records))
            with suppress(OSError):
                store.save(states[-1], both_slots=both)
                safe = steps
            reopened = folder.checkpoints("a")
            found = reopened.load()
            store = reopened if restart else store
            assert not found.damage and found.checkpoints[0].meta["steps"] >= safe
            for each in found.checkpoints:
                np.testing.assert_equal(each.records, states[each.meta["steps"]].records)
                np.testing.assert_equal(each.weights, states[each.meta["steps"]].weights)


def test_one_flipped_bit_is_noticed_and_the_other_slot_serves(folder):
    store = folder.checkpoints("a")
    for steps in (1, 2):
        store.save(state(steps), both_slots=False)
    path = folder.root / "streams/a/learned/checkpoint-a.safetensors"
    data = bytearray(path.read_bytes())
    data[data.index(np.float32(2).tobytes() * 9)] ^= 1
    path.write_bytes(data)
    found = folder.checkpoints("a").load()
    assert [each.meta["steps"] for each in found.checkpoints] == [1] and "checksum" in found.damage[0]


@pytest.mark.parametrize(
    "bad", [{"weights": {"w": np.array([np.inf])}}, {"records": {"../../escape": {"rgb": np.zeros(1)}}}]
)
def test_a_bad_state_never_replaces_a_good_one(folder, bad):
    store = folder.checkpoints("a")
    store.save(state(1), both_slots=True)
    for save in (store.start_over, lambda checkpoint: store.save(checkpoint, both_slots=True)):
        with pytest.raises(CheckpointError):
            save(replace(state(2), **bad))
    assert [each.meta["steps"] for each in store.load().checkpoints] == [1, 1]


@pytest.mark.parametrize(("renames", "steps"), [(0, 1), (1, 2)])
def test_a_kill_while_starting_over_leaves_one_whole_state(folder, monkeypatch, renames, steps):
    store, rename, left = folder.checkpoints("a"), Path.rename, iter(range(renames))
    store.save(state(1, [1]), both_slots=True)
    with monkeypatch.context() as patch, pytest.raises(StopIteration):
        patch.setattr(Path, "rename", lambda *paths: (next(left), rename(*paths)))
        store.start_over(state(2, [2]))
    found = folder.checkpoints("a").load()
    assert not found.damage and list(found.checkpoints[0].records) == [f"frame-{steps}"]


def test_a_removed_stream_leaves_its_checkpoints_but_not_its_password(folder):
    folder.write_profile("a", Profile(added=Camera(source="rtsp://127.0.0.1/a", password="hunter2")))
    folder.checkpoints("a").save(state(1), both_slots=False)
    assert (folder.retire("a", folder.make_place_aside("a")) / "checkpoint-b.safetensors").exists()
    assert folder.names() == []
    assert not any(b"hunter2" in path.read_bytes() for path in folder.root.rglob("*") if path.is_file())


def test_a_profile_from_a_newer_release_is_set_aside(folder):
    folder.write_profile("a", Profile())
    (folder.root / "streams/a/stream.json").write_text('{"format": 3}')
    with pytest.raises(UserError, match="newer release"):
        folder.read_profile("a")
    assert list(folder.root.glob("set-aside/*/stream.json"))


def test_a_folder_with_other_things_in_it_keeps_its_mode(tmp_path):
    (tmp_path / "notes.txt").touch()
    tmp_path.chmod(0o755)
    with open_state_folder(tmp_path):
        assert (tmp_path.stat().st_mode & 0o777, (tmp_path / "streams").stat().st_mode & 0o777) == (
            0o755,
            0o700,
        )
