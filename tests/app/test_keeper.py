"""Which saved state a new worker gets when the newest will not do."""

import asyncio

import pytest

from ownflow.agent.scenes import Tabletop
from ownflow.app.sources import Frame
from ownflow.app.state.folder import open_state_folder
from ownflow.app.streams.keeper import Keeper
from ownflow.app.worker.history import History
from ownflow.app.worker.learner import Learner
from ownflow.app.worker.messages import Teach


class Nearby:
    """A channel to a real learner in this process."""

    def __init__(self):
        self.learner = Learner("cpu", 0, History())

    async def ask(self, command):
        return self.learner.obey(command)


async def learn_and_save(keeper):
    """Leaves step 1 in one slot and step 2 in the other, each with the label."""
    channel, scene = Nearby(), Tabletop((96, 72))
    await keeper.resume(channel)
    channel.learner.step(Frame(next(scene).frame, (96, 72), 0, 0), learn=True)
    await keeper.change(channel, Teach("cup", 40, 30, "look", None))
    channel.learner.step(Frame(next(scene).frame, (96, 72), 0.1, 0), learn=True)
    await keeper.save(channel)


@pytest.mark.parametrize(
    ("divergences", "lost", "steps", "labelled", "said"),
    [
        (1, "nothing", 2, True, None),
        (2, "nothing", 1, True, "resumed from the last good checkpoint"),
        (3, "nothing", 0, True, "kept the labels, with new weights"),
        (0, "optimiser*", 2, True, "optimiser.safetensors is damaged"),
        (0, "records/lesson*", 2, False, "kept the weights, without the labels"),
        (0, "checkpoint*", 0, False, "started anew"),
    ],
)
def test_as_much_as_possible_is_kept_and_the_rest_set_aside(tmp_path, divergences, lost, steps, labelled, said):
    async def story(keeper):
        await learn_and_save(keeper)
        for path in tmp_path.glob(f"streams/a/learned/{lost}"):
            path.write_bytes(b"")
        keeper.divergences, channel = divergences, Nearby()
        return await keeper.resume(channel), channel.learner.knowledge

    with open_state_folder(tmp_path) as folder:
        notice, knowledge = asyncio.run(story(Keeper("a", folder.checkpoints("a"), fresh=False)))
    assert (knowledge.steps, "cup" in knowledge.taught.labels) == (steps, labelled)
    assert said in notice if said else notice is None
    assert len(list(tmp_path.glob("set-aside/*/learned/checkpoint-*"))) == (2 if said else 0)
