"""Which fields are made for clients."""

import asyncio

import numpy as np

from ownflow.app.streams import feed as feed_module
from ownflow.app.streams.feed import Feed
from ownflow.app.worker.messages import Frame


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
    feed = Feed(told.append, lambda spans: None)
    asyncio.run(story())
