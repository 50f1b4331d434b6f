from ownflow.agent.training.schedule import ATTENTION, LEVELS, THINGS, YOUTH, Schedule


def turns(schedule, count, maturity=YOUTH):
    taken = []
    for _ in range(count):
        taken.append(schedule.turn(maturity))
        schedule.done(taken[-1])
    return taken


def test_a_grown_flow_takes_a_level_a_step_and_one_scene_in_four_is_real():
    taken = turns(Schedule(), 16)
    assert [(turn.levels, turn.crops, turn.views, THINGS[0] in turn.groups()) for turn in taken] == 4 * [
        ((0,), 2, False, True),
        ((1,), 1, True, False),
        ((2,), 2, False, True),
        ((3,), 1, True, False),
    ]
    assert [step for step, turn in enumerate(taken) if turn.real] == [8, 9, 10, 11]
    assert [step for step, turn in enumerate(taken) if turn.paired] == [11]


def test_everything_learns_in_each_step_of_youth():
    taken = turns(Schedule(), 4, YOUTH - 1)
    assert all(turn.levels == LEVELS and turn.views and turn.updates_things for turn in taken)
    assert all(turn.groups()["encoder"].whitens for turn in taken)


def test_attention_to_a_click_ends():
    schedule = Schedule()
    schedule.attend()
    assert [turn.views and turn.updates_things for turn in turns(schedule, ATTENTION + 2)] == [True] * ATTENTION + [
        False
    ] * 2
