"""Eqs. 15 and 16 on two squares side by side, with exact parts and velocities."""

import pytest
import torch

from ownflow.agent.tracking import interaction

LEFT, RIGHT = torch.zeros(2, 1, 1, 20, 32)
LEFT[..., 6:14, 6:14] = RIGHT[..., 6:14, 14:22] = 1
THINGS = torch.cat([LEFT, RIGHT], 1)


def velocities(left, right):
    return torch.tensor(left).view(1, 2, 1, 1) * LEFT + torch.tensor(right).view(1, 2, 1, 1) * RIGHT


def source(before, now, things=THINGS, agency=LEFT + RIGHT):
    contacts = interaction.find_contacts(velocities(*now), velocities(*before), things, agency, 0 * LEFT)
    return interaction.interaction_source(contacts, things).amax((2, 3))


STILL, EAST, WEST, SOUTH = (0.0, 0.0), (3.0, 0.0), (-3.0, 0.0), (0.0, 3.0)


def test_a_strike_marks_the_struck_most_and_swaps_with_the_striker():
    from_left = source((EAST, STILL), (STILL, EAST))
    torch.testing.assert_close(from_left, torch.tensor([[0, 0.4], [1, 0]]))
    torch.testing.assert_close(source((STILL, WEST), (WEST, STILL)), from_left.T)


def test_one_thing_can_strike_another_of_its_kind():
    assert source((EAST, STILL), (STILL, EAST), things=LEFT + RIGHT).item() == 1


def test_a_steady_push_acts_on_the_thing_in_front():
    pushed = source((EAST, EAST), (EAST, EAST))
    assert pushed[1, 0] > 2 * pushed[0, 1] > 0


def test_the_livelier_of_two_things_that_move_side_by_side_carries_the_other():
    drift = velocities(SOUTH, SOUTH)
    carried = interaction.find_contacts(drift, drift, THINGS, 3 * LEFT + RIGHT, 0 * LEFT).carried.amax(0)
    assert (carried * RIGHT).max() > 0
    assert (carried * LEFT).max() == 0


@pytest.mark.parametrize(("behind", "ahead"), [(0.5, 0.8), (0.05, 0.2)], ids=["somewhat livelier", "both idle"])
def test_a_livelier_thing_can_still_be_pushed(behind, ahead):
    pushed = source((EAST, EAST), (EAST, EAST), agency=behind * LEFT + ahead * RIGHT)
    assert pushed[1, 0] > 2 * pushed[0, 1]


@pytest.mark.parametrize(
    ("before", "now"),
    [((SOUTH, STILL), (SOUTH, STILL)), ((STILL, STILL), (STILL, EAST)), ((EAST, STILL), (STILL, STILL))],
    ids=["passing", "setting off alone", "stopping short"],
)
def test_other_meetings_are_no_interaction(before, now):
    assert source(before, now).max() == 0


def test_eq_16_keeps_psi_on_a_pushed_thing_and_eq_15_leaves_it_behind():
    psi = torch.zeros(2, 2, 20, 32)
    psi[1, 0, 10, 17] = 1
    together = interaction.part_velocities(torch.zeros(1, 2, 20, 32) + torch.tensor([4.0, 0]).view(2, 1, 1), THINGS)
    assert interaction.carry_with_part(psi, together)[1, 0, 10, 18] == pytest.approx(1, abs=1e-4)
    assert interaction.carry_relative(psi, together)[1, 0, 10, 17] == pytest.approx(1, abs=1e-4)


def test_psi_spreads_over_its_thing_and_then_fades():
    psi, spark = torch.zeros(2, 1, 1, 20, 32)
    spark[..., 10, 14] = 1
    for step in range(12):
        psi = interaction.feed(psi, spark * (step == 0), RIGHT)
    assert psi[RIGHT > 0].min() > 0.7
    assert psi[RIGHT == 0].max() == 0
    for _ in range(500):
        psi = interaction.feed(psi, 0 * spark, RIGHT)
    assert psi.max() < 0.02
