"""Eqs. 3-13 on cases that can be worked by hand. Grids are not square, so that a swapped axis shows."""

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from ownflow.agent.models.appearance import similarity_odds
from ownflow.agent.ops import blur, correlate, enlarge, shrink, splat, warp
from ownflow.agent.ops.affine import affine_field, fit_affine
from ownflow.agent.ops.conjugation import (
    about_velocity,
    certainty,
    material_derivative,
    normal_equations,
    solve_velocity,
    transport_residual,
)

Y, X = torch.meshgrid(torch.arange(12.0), torch.arange(20.0), indexing="ij")
INSIDE = (..., slice(4, -4), slice(4, -4))
speeds = st.floats(-3, 3, width=32)


def field(*channels):
    return torch.stack(channels)[None]


def uniform(x, y):
    return field(torch.full_like(X, x), torch.full_like(X, y))


def waves(dx=0.0, dy=0.0):
    x, y = X - dx, Y - dy
    return field(torch.sin(0.3 * x + 0.1 * y), torch.cos(0.2 * y - 0.1 * x))


def assert_close(a, b, tolerance=1e-4):
    torch.testing.assert_close(a[INSIDE], b[INSIDE].expand_as(a[INSIDE]), atol=tolerance, rtol=0)


def test_warp_takes_each_point_from_where_it_was():
    assert_close(warp(field(X, Y), uniform(2, -1)), field(X - 2, Y + 1))


def test_splat_drops_each_point_where_it_is_going():
    dot = torch.zeros(1, 1, 12, 20)
    dot[..., 5, 7] = 1
    landed = splat(dot, uniform(2.25, -1))[0, 0]
    assert landed[4, 9:11].tolist() == pytest.approx([0.75, 0.25], abs=1e-4)


def test_shrinking_and_enlarging_keep_cell_centres_aligned():
    assert_close(enlarge(shrink(field(X, Y), 4), 4), field(X, Y))


def noise(height, width):
    return torch.randn(2, 3, height, width, generator=torch.Generator().manual_seed(height * width))


@given(st.integers(1, 9), st.integers(1, 50), st.sampled_from([2, 4]))
def test_the_fast_operators_give_the_textbook_results(height, width, size):
    now = noise(height, width)
    before, side = now.flip(0), 2 * size + 1
    torch.testing.assert_close(enlarge(now, size), F.interpolate(now, scale_factor=size, mode="bilinear"))
    torch.testing.assert_close(blur(now, size), F.avg_pool2d(F.pad(now, (size,) * 4), side, 1))
    squares = F.unfold(before, side, padding=size).view(2, 3, side * side, height, width)
    torch.testing.assert_close(correlate(now, before, size), (squares * now[:, :, None]).sum(1))


@given(speeds, speeds)
def test_a_translating_ramp_is_conjugate_with_its_velocity_alone(vx, vy):
    before, now = field(2 * X + 3 * Y), field(2 * (X - vx) + 3 * (Y - vy))
    for residual in (material_derivative, transport_residual):
        assert_close(residual(now, before, uniform(vx, vy)), field(0 * X))
        assert_close(residual(now, before, uniform(vx + 1, vy)), field(0 * X + 2))


def test_the_printed_derivative_fails_for_large_motion_and_the_warp_does_not():
    def worst(residual, speed):
        return residual(waves(speed), waves(), uniform(speed, 0))[INSIDE].abs().max()

    assert worst(material_derivative, 0.2) < 0.002
    assert worst(material_derivative, 4) > 0.15
    assert worst(transport_residual, 4) < 1e-5


def test_one_channel_gives_only_the_normal_flow():
    equations = normal_equations(field((X - 1) + Y), field(X + Y))  # It moved by (1, 0).
    assert_close(solve_velocity(equations, 0), uniform(0.5, 0.5), 0.002)
    assert certainty(equations)[INSIDE].max() == 0


def test_a_second_channel_lifts_the_aperture_problem():
    equations = normal_equations(field((X - 1) + Y, (X - 1) - Y), field(X + Y, X - Y))
    assert_close(solve_velocity(equations, 0), uniform(1, 0), 0.003)
    assert certainty(equations)[INSIDE].min() > 0.9


@given(speeds, speeds)
def test_equations_about_a_velocity_solve_for_the_rest(vx, vy):
    equations = about_velocity(normal_equations(field(X - 1, Y + 2), field(X, Y)), uniform(vx, vy))
    assert_close(solve_velocity(equations, 0), uniform(1 - vx, -2 - vy), 0.02)


def test_eq_13_a_function_of_conjugate_features_is_conjugate():
    weights = torch.tensor([[0.6, 0.8]])
    before, now = (similarity_odds(features, weights).sigmoid() for features in (waves(), waves(2, 1)))
    assert_close(transport_residual(now, before, uniform(2, 1)), field(0 * X))
    assert transport_residual(now, before, uniform(0, 0))[INSIDE].abs().max() > 0.3


def test_the_camera_fit_ignores_a_thing_that_moves_by_itself():
    zoom = field(1 + 0.05 * X, -2 + 0.05 * Y)
    seen = zoom.clone()
    seen[..., 2:9, 3:12] = 5
    coefficients = fit_affine(seen, torch.ones_like(seen[:, :1]), (1.5, 0.7, 0.4))
    assert_close(affine_field(coefficients, seen), zoom, 0.01)
