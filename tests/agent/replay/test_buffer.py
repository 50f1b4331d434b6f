import numpy as np

from ownflow.agent.replay.buffer import ReplayBuffer


def test_a_buffer_stays_bounded_and_keeps_both_old_and_new():
    buffer = ReplayBuffer("view", recent=4, lasting=40, turnover=0.01, rng=np.random.default_rng(0))
    for time in range(4000):
        buffer.add({"time": time})
    kept = [record["time"] for record in buffer.lasting.values()]
    assert len(kept) == 40
    assert min(kept) < 1000
    assert max(kept) > 3000
    assert all(buffer.draw(recent_share=1)["time"] > 3950 for _ in range(20))
