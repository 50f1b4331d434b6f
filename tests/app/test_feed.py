"""Which frames are kept for late clicks, and which fields are made for clients."""

import asyncio

import numpy as np
import pytest

from ownflow.app import limits
from ownflow.app.errors import Conflict
from ownflow.app.streams import feed as feed_module
from ownflow.app.streams.feed import Feed
from ownflow.app.worker.history import History
from ownflow.app.worker.messages import Frame


def test_history_keeps_ten_seconds_and_the_newest_holds():
    history = History()
    for seq in range(1000):
        history.add(seq, f"moment {seq}", time=seq / 30)
        if seq <= limits.HOLDS:
            history.hold(seq)
    assert [history.find(seq) for seq in (1, 999 - 300)] == ["moment 1", "moment 699"]
    for seq in (0, 500, 1000):
        with pytest.raises(Conflict, match="to 999"):
            history.find(seq)


def test_history_is_bounded_in_frames():
    history = History()
    for seq in range(limits.HISTORY_FRAMES + 10):
        history.add(seq, seq, time=0)
    assert history.find(10) == 10
    with pytest.raises(Conflict):
        history.find(9)


def test_only_attentive_clients_have_fields_made_and_equal_ones_share_a_message(monkeypatch):
    monkeypatch.setattr(feed_module, "_ATTENTION_SECONDS", 0)

    def frame(seq):
        return Frame(seq, 0, 0, {name: np.zeros(1) for name in feed.wanted})

    async def take(*subscriptions, seq):
        waiting = [asyncio.create_task(feed.next(each)) for each in subscriptions]
        await asyncio.sleep(0)
        feed.publish(frame(seq))
        return feed.wanted, [await each for each in waiting]

    async def story():
        flow, parts = frozenset(["flow"]), frozenset(["parts"])
        with feed.subscribe(flow) as one, feed.subscribe(flow) as two, feed.subscribe(parts) as three:
            wanted, messages = await take(one, two, three, seq=1)
            assert wanted == flow | parts and messages[0][1] is messages[1][1]
            wanted, messages = await take(one, seq=2)
            assert wanted == flow and messages[0][0] == 2
        assert told[-1] is None

    told = []
    feed = Feed(told.append)
    asyncio.run(story())
