"""Which saved state a new worker gets when the newest will not do."""

import asyncio
import errno
import shutil
from pathlib import Path

import pytest
import torch

from ownflow.agent.scenes import Tabletop
from ownflow.app.sources import Frame, parse_source
from ownflow.app.state import checkpoints
from ownflow.app.state.folder import open_state_folder
from ownflow.app.streams.checkpointer import Checkpointer
from ownflow.app.worker.agent_host import AgentHost
from ownflow.app.worker.history import History
from ownflow.app.worker.link import WorkerLost
from ownflow.app.worker.messages import Cause, Click, Controls, Load, Plan, Start, Teach, Undo
from tests.rigs import format1


class Nearby:
    """A channel to a real learner in this process."""

    def __init__(self):
        plan = Plan("a", parse_source("demo"), device="cpu", plain=True, models=Path(__file__).parent)  # It has none.
        self.host = AgentHost(Start(plan, Controls(), 0), History())

    @property
    def agent_status(self):
        return self.host.status

    async def ask(self, command):
        return self.host.obey(command)


async def learn_and_save(checkpointer):
    """Leaves step 1 in one slot and step 2 in the other, each with the label."""
    channel, scene = Nearby(), Tabletop((96, 72))
    await checkpointer.resume(channel)
    channel.host.step(Frame(next(scene).frame, (96, 72), 0, 1), learn=True)
    await checkpointer.change(channel, Teach("cup", "look", Click(40, 30)), Undo())
    channel.host.step(Frame(next(scene).frame, (96, 72), 0.1, 2), learn=True)
    await checkpointer.save(channel)


@pytest.fixture(scope="module")
def saved_once(tmp_path_factory):
    with open_state_folder(path := tmp_path_factory.mktemp("saved")) as folder:
        checkpointer = Checkpointer("a", folder.checkpoints("a"))
        checkpointer.divergences.add()
        asyncio.run(learn_and_save(checkpointer))
    return path, checkpointer.divergences


@pytest.fixture
def saved(saved_once, tmp_path):
    return shutil.copytree(saved_once[0], tmp_path, dirs_exist_ok=True)


@pytest.mark.usefixtures("saved")
@pytest.mark.parametrize(
    ("divergences", "lost", "steps", "labelled", "said"),
    [
        (1, "nothing", 2, True, None),
        (2, "nothing", 1, True, "resumed from the last good checkpoint"),
        (3, "nothing", 0, True, "kept the labels, with new weights"),
        (0, "optimiser*", 2, True, "optimiser.safetensors is damaged"),
        (0, "records/lesson*", 2, False, "is damaged"),
        (0, "checkpoint*", 0, False, "started anew"),
    ],
)
def test_as_much_as_possible_is_kept_and_the_rest_set_aside(tmp_path, divergences, lost, steps, labelled, said):
    async def story(checkpointer):
        for path in tmp_path.glob(f"streams/a/learned/{lost}"):
            path.write_bytes(b"")
        checkpointer.divergences.count, channel = divergences, Nearby()
        return await checkpointer.resume(channel), channel.agent_status

    with open_state_folder(tmp_path) as folder:
        notice, agent_status = asyncio.run(story(Checkpointer("a", folder.checkpoints("a"), fresh=False)))
    assert (agent_status.steps, "cup" in agent_status.taught.labels) == (steps, labelled)
    assert said in notice if said else notice is None
    assert len(list(tmp_path.glob("set-aside/*/learned/checkpoint-*"))) == (2 if said else 0)


def test_new_weights_keep_the_labels_of_format_1(tmp_path):
    with open_state_folder(format1.unpack(tmp_path) / "state") as folder:
        checkpointer, channel = Checkpointer("table", folder.checkpoints("table")), Nearby()
        checkpointer.divergences.count = 3
        assert "with new weights" in asyncio.run(checkpointer.resume(channel))
    assert channel.agent_status.taught.labels == format1.LABELS


def test_an_optimiser_of_another_release_costs_only_itself(tmp_path):
    async def story(checkpointer):
        await learn_and_save(checkpointer)
        shutil.copy(tmp_path / "streams/table/learned/optimiser.safetensors", tmp_path / "streams/a/learned")
        assert "without the optimiser" in await checkpointer.resume(channel)

    tmp_path, channel = format1.unpack(tmp_path) / "state", Nearby()
    with open_state_folder(tmp_path) as folder:
        asyncio.run(story(Checkpointer("a", folder.checkpoints("a"))))
    assert (channel.agent_status.steps, channel.agent_status.taught.names) == (2, ["cup"])


@pytest.mark.usefixtures("saved")
def test_a_stream_starts_on_a_full_disk_with_a_damaged_checkpoint_and_keeps_its_files(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    async def story(checkpointer):
        damaged = tmp_path / "streams/a/learned/checkpoint-a.safetensors"
        damaged.write_bytes(b"torn")
        channel = Nearby()
        with monkeypatch.context() as patch:
            patch.setattr(checkpoints, "write_atomically", full)
            assert "is damaged" in await checkpointer.resume(channel)
        assert "cup" in channel.agent_status.taught.labels and "No space" in checkpointer.failure
        await checkpointer.save(channel)
        assert checkpointer.failure is None and not folder.checkpoints("a").load().damage

    with open_state_folder(tmp_path) as folder:
        asyncio.run(story(Checkpointer("a", folder.checkpoints("a"))))
    assert [path.read_bytes() for path in tmp_path.glob("set-aside/*/learned/checkpoint-a*")] == [b"torn"]


def test_only_a_long_spell_of_good_learning_clears_the_count_of_divergences(saved_once):
    _, divergences = saved_once  # They have seen two saves.
    for seconds, count in ((600, 1), (3600, 0)):
        divergences.learned_for(seconds)
        assert divergences.count == count


def test_a_gradient_that_stays_not_finite_counts_as_a_divergence(monkeypatch):
    grad, host = torch.autograd.grad, Nearby().host
    monkeypatch.setattr(torch.autograd, "grad", lambda loss, *more, **options: grad(loss * torch.nan, *more, **options))
    host.obey(Load(None))
    with pytest.raises(WorkerLost, match="not finite") as lost:
        for index, shot in zip(range(12), Tabletop((96, 72)), strict=False):
            host.step(Frame(shot.frame, (96, 72), index / 30, 1), learn=True)
    assert lost.value.cause is Cause.DIVERGED
