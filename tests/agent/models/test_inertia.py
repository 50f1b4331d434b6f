"""The flow's lean on its own past, on made-up velocities with known truth."""

import torch

from ownflow.agent.losses.inertia import inertia_error
from ownflow.agent.models.inertia import Inertia, Trajectory

ONE, CELLS = torch.ones(()), (1, 2, 24, 32)


def noise(seed):
    return torch.randn(CELLS, generator=torch.Generator().manual_seed(seed))


def courses(inertia, velocities):
    trajectory = Trajectory(torch.zeros(CELLS), torch.zeros(CELLS), torch.zeros(1, 3, *CELLS[2:]))
    return [
        trajectory := inertia(trajectory, velocity, ONE, ONE * (step > 0)) for step, velocity in enumerate(velocities)
    ]


def slope(velocities):
    """Of the loss, against the gain of a network that has hardly any."""
    inertia = Inertia()
    *_, last, now = courses(inertia, velocities)
    next_gap = now.gap[:, :2] - (last.velocity - velocities[-2])
    loss = inertia_error(inertia, last.gap, next_gap, torch.ones(1, 1, *CELLS[2:]))
    return torch.autograd.grad(loss, inertia.gain)[0]


def test_the_gain_rises_where_changes_are_noise_and_falls_where_they_last():
    assert slope([0.1 * noise(step) for step in range(8)]) < 0
    assert slope([0.01 * step**2 * noise(0) for step in range(8)]) > 0


def test_a_high_gain_removes_noise_but_neither_a_cameras_shake_nor_a_first_measurement():
    inertia = Inertia()
    inertia.gain.data.fill_(2)
    shakes = [0.4 * (-1) ** step for step in range(12)]
    measured = [shake + 0.1 * noise(step) for step, shake in enumerate(shakes)]
    first, *_, last = courses(inertia, measured)
    assert torch.equal(first.velocity, measured[0])
    assert (last.velocity - shakes[-1]).abs().mean() < 0.7 * (measured[-1] - shakes[-1]).abs().mean()
