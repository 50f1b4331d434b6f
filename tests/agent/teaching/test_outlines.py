"""From coarse odds to an outline, on a 40×30 grid."""

import torch

from ownflow.agent.ops import repeat
from ownflow.agent.teaching.outlines import outline


def test_colour_settles_doubtful_cells_near_a_thing_and_no_others():
    picture, odds = torch.full((1, 3, 30, 40), 0.3), torch.full((1, 1, 30, 40), -5.0)
    body, leg, wake, afar = (
        (..., slice(top, top + height), slice(left, left + width))
        for top, left, height, width in ((5, 8, 10, 10), (15, 9, 5, 3), (5, 18, 10, 3), (22, 32, 5, 5))
    )
    for region, belief in ((body, 4), (leg, -1), (afar, -4)):
        picture[region], odds[region] = torch.tensor([0.7, 0.2, 0.2])[:, None, None], belief
    odds[wake] = 0.5
    expected = torch.zeros(30, 40, dtype=torch.uint8)
    expected[body] = expected[leg] = 1
    assert torch.equal(outline(odds, repeat(picture, 4), repeat(picture, 2)), repeat(expected, 4))
