"""Nothing of an ignored region is published, learned or remembered, whenever it was set."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from ownflow.agent import region_slices
from ownflow.agent.inference.stages import to_picture
from ownflow.agent.models.appearance import grid_for
from ownflow.agent.ops import resize, shrink
from ownflow.agent.replay.scrubbing import scrubbed
from ownflow.agent.replay.views import make_view
from ownflow.agent.runtime.downloads import to_bytes
from tests.rigs.agents import rough_agent
from tests.rigs.pictures import slid, weights

CORNER = (0.75, 0.75, 1, 1)


def frame(step, secret):
    """A square that moves over a wall, and a corner of one colour."""
    picture = slid(0, size=(100, 72)) // 2
    picture[10:34, 5 + 3 * step : 29 + 3 * step] = slid(0, 90, size=(24, 24)) // 2 + np.uint8([100, 0, 0])
    picture[54:, 75:] = secret
    return picture


def test_what_an_ignored_region_shows_changes_nothing():
    def run(secret):
        agent = rough_agent(plain=True)
        agent.ignored = [CORNER]
        for step in range(6):
            fields = agent.step(frame(step, secret))
        agent.teach("square", 30, 20)
        return fields, agent.checkpoint().records, weights(agent.network)

    (ours, our_records, our_weights), (theirs, their_records, their_weights) = run(0), run(255)
    assert {key.partition("-")[0] for key in our_records} >= {"glimpse", "view", "lesson"}
    np.testing.assert_equal(list(our_records.values()), list(their_records.values()))
    torch.testing.assert_close(our_weights, their_weights, rtol=0, atol=0)
    for name in ours:
        shown = np.s_[:54] if ours[name].shape == ours["frame"].shape else ...  # Pictures keep the frame's own pixels.
        np.testing.assert_array_equal(ours[name][shown], theirs[name][shown], name)
    assert not ours["flow"][54:, 75:].any() and ours["flow"][10:34].any()


def test_a_new_region_is_scrubbed_from_remembered_and_clicked_frames_and_from_later_clicks_on_earlier_ones():
    def showing_the_secret():
        records = agent.checkpoint().records
        return {key.partition("-")[0] for key, record in records.items() if record["pictures"][:, 2].max() > 140}

    agent = rough_agent(plain=True)
    for step in range(10):
        moment = agent.step(frame(step, (0, 0, 255))).moment
        if step == 5:
            agent.teach("square", 30, 20)
    assert showing_the_secret() >= {"view", "sighting", "lesson"}
    before = set(agent.checkpoint().records)
    assert any(key.startswith("glimpse") for key in before)  # Which may show it, for all that is known of them.
    agent.ignored = [CORNER]
    agent.teach("square", 42, 20, moment=moment)
    for step in range(10, 14):
        fields = agent.step(frame(step, (0, 0, 255)))
    assert not showing_the_secret() and before.isdisjoint(after := set(agent.checkpoint().records))
    assert fields["labels"][10:34, 44:68].mean() > 0.5
    agent.ignored = [(0.8, 0.8, 1, 1)]
    assert after <= set(agent.checkpoint().records)


spans = st.lists(st.floats(0, 1), min_size=2, max_size=2, unique=True).map(sorted)


@pytest.mark.parametrize("known", [True, False])
@settings(max_examples=40)
@given(st.integers(64, 500), st.integers(64, 500), spans, spans)
def test_scrubbing_leaves_no_trace_at_any_size(known, height, width, across, down):
    region, views = (across[0], down[0], across[1], down[1]), []
    for secret in (0, 255):
        pixels = np.zeros((height, width, 3), np.uint8)
        pixels[next(region_slices([region], height, width))] = secret
        picture = to_picture(torch.from_numpy(pixels))
        rows, columns = grid_for(*picture.shape[-2:])
        thumbnail = to_bytes(resize(shrink(picture, 2), (2 * rows, 2 * columns)).numpy())
        view = make_view(thumbnail, np.zeros((6, rows, columns)), size=(height, width) if known else (0, 0))
        views.append(scrubbed(view, [region]))
    np.testing.assert_array_equal(views[0]["pictures"], views[1]["pictures"])
