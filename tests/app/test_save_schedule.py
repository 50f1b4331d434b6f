"""A stream's saves over simulated days, with the sizes of a real state."""

import pytest

from ownflow.agent import Agent
from ownflow.app.streams.save_schedule import SaveSchedule

DAY = 86_400
CHURN = 100_000  # Bytes of new remembered frames a second: more than a busy scene gives.


@pytest.fixture(scope="module")
def sizes():
    checkpoint = Agent("cpu").checkpoint()
    return [sum(array.nbytes for array in part.values()) for part in (checkpoint.weights, checkpoint.optimiser)]


@pytest.mark.parametrize("age", [0, DAY, 365 * DAY])
@pytest.mark.parametrize("rate", [5, 30, 200])
def test_a_day_writes_under_2_gb_and_a_crash_costs_little(sizes, age, rate):
    weights, optimiser = sizes
    schedule, written, saved_at, bulk_at = SaveSchedule(age * rate, 0), 0, 0, 0
    for now in range(1, DAY):
        if schedule.due(steps := (age + now) * rate, now):
            assert now - saved_at <= min(max((age + now) / 100, 10) + 1, 300)
            with_optimiser, bulk = schedule.optimiser_due(now), 0
            if schedule.bulk_due(now):
                bulk, bulk_at = min(CHURN * (now - bulk_at), 40e6) + optimiser * with_optimiser, now
            schedule.tried(saved_at := now)
            schedule.saved(steps, bulk, optimiser=with_optimiser)
            written += weights + bulk
    assert 0.1e9 < written < 2e9 and DAY - bulk_at < DAY / 4
