"""Which past frames a worker holds, and how true their fields stay."""

import numpy as np
import pytest

from ownflow.agent import CATALOGUE, Agent
from ownflow.agent.scenes import Tabletop
from ownflow.app import limits
from ownflow.app.errors import Conflict
from ownflow.app.worker.archive import ArchivedFields
from ownflow.app.worker.history import History
from ownflow.app.worker.result import Result


@pytest.fixture(scope="module")
def fields():
    agent, picture = Agent("cpu", plain=True), next(Tabletop((96, 72))).frame
    agent.ignored = [(0, 0, 0.2, 0.2)]
    return [agent.step(picture[:70, x : x + 90], learn=False) for x in range(4)][-1]


def play(history, fields, seqs, fps=30, archive=False):
    for seq in seqs:
        history.add(Result(seq, 1 + seq / fps, 1 / fps, fields, {"health": {}}), fields.moment)
        if archive:
            history.archive_next()


def test_an_archived_frame_has_every_field_nearly_as_it_was(fields):
    archived = ArchivedFields(fields)
    assert list(archived) == list(CATALOGUE) and np.abs(fields["flow"]).max() > 0.5
    for name, array in fields.items():
        allowed = 2 if name.startswith("prediction.") else np.abs(array).max() / 2000 * (array.dtype.kind == "f")
        assert archived[name].dtype == array.dtype
        np.testing.assert_allclose(archived[name], array.astype(float), rtol=0, atol=allowed, err_msg=name)
    assert archived.nbytes < sum(array.nbytes for array in fields.values()) / 2


def test_ten_seconds_and_the_newest_holds_can_be_clicked(fields):
    history = History()
    for seq in range(limits.HOLDS + 1):
        play(history, fields, [seq])
        history.hold(seq)
    play(history, fields, range(limits.HOLDS + 1, 1000))
    assert history.moment(1) is history.moment(999 - 300) is fields.moment
    for seq, why in ((0, "is no longer held"), (500, "is no longer held"), (1000, "has not come yet")):
        with pytest.raises(Conflict, match=f"{why}.* to 999"):
            history.moment(seq)


def test_a_fast_stream_is_bounded_in_frames(fields):
    history = History()
    play(history, fields, range(limits.HISTORY_FRAMES + 17), fps=1e6)
    with pytest.raises(Conflict):
        history.moment(9)


def test_when_memory_is_short_pinned_frames_and_the_newest_stay(fields, monkeypatch):
    monkeypatch.setattr(limits, "HISTORY_BYTES", 30 * (ArchivedFields(fields).nbytes + fields.moment.nbytes))
    history = History()
    history.pin([(3, 12)])
    play(history, fields, range(81), archive=True)
    pinned, (first, last) = history.held()
    assert pinned == (3, 12) and last == 80 and 55 < first < 76
    assert [tick.seq for tick in history.timeline((10, 14))] == [10, 11, 12]


def test_a_step_that_was_under_way_when_sharing_ended_leaves_no_picture(fields):
    history = History()
    play(history, fields, [1])
    history.clear(now=2.0)
    play(history, fields, [2])
    assert history.current is None and history.held() == []
