from dataclasses import asdict

import pytest

from ownflow.agent import TERMS, Tuning


def test_changed_weights_join_the_others_and_none_restores_the_declared_one():
    tuning = Tuning(weights={"parts": 5, "roles": 0}).updated({"lambda_r": 2, "weights": {"parts": None, "scale": 3}})
    assert (tuning.lambda_r, tuning.weights) == (2, {"roles": 0, "scale": 3})
    assert tuning.weight(TERMS["parts"]) == TERMS["parts"].weight


def test_stored_tuning_opens_without_the_plug_in_that_it_names():
    tuning = Tuning(lambda_e=2, weights={"parts": 5})
    assert Tuning.from_stored(asdict(tuning) | {"weights": {"parts": 5, "gone": 1}}) == tuning


@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        ({"part": 1}, "no loss term is called 'part'"),
        ({"part": None}, "no loss term is called 'part'"),
        ({"A": 1}, "lambda_a"),
        ({"parts": float("nan")}, "weight of parts"),
        ({"parts": 10**400}, "weight of parts"),
        ([1], "must map"),
    ],
)
def test_a_bad_weight_is_named(weights, cause):
    with pytest.raises(ValueError, match=cause):
        Tuning().updated({"weights": weights})
