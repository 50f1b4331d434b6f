"""Eqs. 17-25: their values, the useless minima of the printed forms, and that the repairs remove those."""

import pytest
import torch

from ownflow.agent.losses.affordance import CHARGE, affordance_implication, role_implication, solitude_implication
from ownflow.agent.losses.conjugation import colour_conjugation, conjugation, group_conjugation
from ownflow.agent.losses.grouping import group, identity, separation
from ownflow.agent.losses.parts import Kinds, assign_parts
from ownflow.agent.losses.prediction import prediction_error
from ownflow.agent.losses.regularity import regularity, roughness
from ownflow.agent.losses.scale import scale_floor
from ownflow.agent.models.appearance import read_out

Y, X = torch.meshgrid(torch.arange(12.0), torch.arange(20.0), indexing="ij")
ONES, REST = torch.ones(1, 1, 12, 20), torch.zeros(1, 2, 12, 20)


def noise(channels, seed=0):
    return torch.randn(1, channels, 12, 20, generator=torch.Generator().manual_seed(seed))


def test_a_is_half_the_squared_residual():
    assert conjugation(3 * ONES, ONES, REST, ONES) == pytest.approx(2, rel=0.01)


def test_horn_and_schuncks_term_of_a_shear():
    assert roughness(torch.stack([2 * Y, 3 * X])[None]) == pytest.approx(4 + 9)


def test_e_charges_the_same_for_a_sharp_border_as_for_a_blurred_one():
    sharp, blurred = (torch.stack([4 * step, 0 * X])[None] for step in ((X > 9).float(), ((X - 8) / 4).clamp(0, 1)))
    assert regularity(sharp, 0 * ONES) == pytest.approx(regularity(blurred, 0 * ONES).item(), rel=0.02)
    assert regularity(sharp, 0 * ONES) > 4 * regularity(REST, 0 * ONES)
    assert regularity(REST, ONES) > regularity(REST, 0 * ONES)


def test_r_is_the_root_of_the_squared_error_where_it_is_measured():
    forecast = torch.zeros(1, 3, 12, 20)
    forecast[:, 0] = 0.5
    assert prediction_error(forecast, 0 * forecast, ONES * (X < 5)) == pytest.approx(0.25, rel=1e-3)


def test_fading_features_beat_the_printed_a_but_not_the_repaired_one():
    now, before = noise(4, 0), noise(4, 1)
    printed, repaired = (
        term(now / 5, before / 5, REST, ONES) / term(now, before, REST, ONES)
        for term in (conjugation, group_conjugation)
    )
    assert printed == pytest.approx(1 / 25)
    assert repaired == pytest.approx(1, rel=0.01)


def test_the_scale_floor_charges_only_for_faded_or_repeated_channels():
    assert scale_floor(noise(4)) == 0
    assert scale_floor(noise(4) / 1000) > 0.9
    assert scale_floor(noise(1).repeat(1, 4, 1, 1)) > 0.05


def test_colour_conjugation_forgives_exposure_and_a_point_hidden_in_one_neighbour():
    scene = noise(3, 0)
    covered, patch = torch.where(X < 3, noise(3, 1), scene), (..., slice(0, 3))
    assert colour_conjugation(scene, scene + 1, scene - 1, REST, REST)[..., 3:-3, 3:-3].max() == 0
    assert colour_conjugation(scene, covered, scene, REST, REST).max() == 0
    assert colour_conjugation(scene, covered, covered, REST, REST)[patch].mean() > 1


def test_separation_prefers_features_that_single_out_the_mover():
    mover = ONES * (X < 6)
    movers = torch.cat([mover, 0 * mover], 1)
    distinct, constant = torch.cat([mover, 1 - mover], 1), torch.cat([ONES, 0 * ONES], 1)
    errors = [
        separation(group(features, movers, torch.zeros(1, 2, 2)), movers, torch.ones(1, 2), ONES)
        for features in (distinct, constant)
    ]
    assert errors[0] < 0.02
    assert errors[1] > 1.5


def test_identity_charges_a_mover_that_looks_like_another_track_but_not_like_its_own_twin():
    own, other, twin = torch.tensor([[1.0, 0], [0, 1], [0.96, 0.28]])

    def error(look, rival):
        groups = group(look.view(1, 2, 1, 1) * ONES, ONES, own.view(1, 1, 2))
        return identity(groups, own.view(1, 1, 2), rival[None])

    assert error(own, other) < 0.01
    assert error(other, other) > 5
    assert error(twin, twin) == 0


def test_a_new_kind_takes_an_idle_part_and_known_kinds_keep_theirs():
    looks, things = torch.eye(6), torch.tensor([True, True])
    kinds = Kinds(looks[:3], torch.tensor([0.5, 0.0, 0.5]))
    _, kinds = assign_parts(looks[[0, 5]], things, kinds)
    torch.testing.assert_close(kinds.prototypes, looks[[0, 5, 2]])
    _, later = assign_parts(looks[[4, 3]], things, kinds)
    torch.testing.assert_close(later.prototypes, kinds.prototypes)


def best(loss):
    """The constant in [0, 1] with the smallest loss."""
    return min(torch.linspace(0, 1, 51).tolist(), key=lambda value: float(loss(value * ONES)))


@pytest.mark.parametrize("busy", [0, 0.05])
def test_eq_24_measures_how_often_a_thing_interacts_where_the_printed_form_is_always_one(busy, monkeypatch):
    history = torch.cat([0 * ONES, ONES * (20 * busy > X), 0 * ONES], 1)
    found = best(lambda psi: affordance_implication(torch.cat([0 * ONES, psi], 1), ONES, history, ONES))
    assert found == pytest.approx(busy / CHARGE, abs=0.011)
    monkeypatch.setattr("ownflow.agent.losses.affordance.CHARGE", 0)  # As printed, any interaction at all gives 1.
    assert best(lambda psi: affordance_implication(torch.cat([0 * ONES, psi], 1), ONES, history, ONES)) == (busy > 0)


def test_eq_25_gives_a_thing_the_role_that_it_had():
    roles, pushed = torch.full((1, 4, 12, 20), 0.5, requires_grad=True), torch.cat([0 * ONES, ONES, 0 * ONES], 1)
    for loss, role in ((role_implication(roles, pushed, ONES), 1), (solitude_implication(roles, ONES, ONES), 3)):
        (slope,) = torch.autograd.grad(loss, roles)
        assert (slope.sum((0, 2, 3)) < 0).tolist() == [k == role for k in range(4)]


def test_eq_19_is_a_linear_combination():
    combined = read_out(torch.stack([X, Y])[None], torch.tensor([[2.0, -1.0]]))
    torch.testing.assert_close(combined[0, 0], 2 * X - Y)
