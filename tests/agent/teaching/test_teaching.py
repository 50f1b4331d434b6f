"""Teaching by clicks, and what survives in a checkpoint."""

from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy
import torch

from ownflow.agent import Agent, Checkpoint, CheckpointError
from tests.rigs import format1
from tests.rigs.server import without_click_model

WIDTH, HEIGHT = 160, 120
TABLE = np.random.default_rng(0).normal((120, 110, 90), 6, (HEIGHT, WIDTH, 3)).astype(np.uint8)
CHECKS = (np.indices((30, 30)) // 5).sum(0)[..., None] % 2


def scene(x):
    """A red square at x, and a blue one that rests. Returns the frame and the red one's mask."""
    frame, mask = TABLE.copy(), np.zeros((HEIGHT, WIDTH), bool)
    frame[20:50, x : x + 30], mask[20:50, x : x + 30] = (220, 40, 40) + 25 * CHECKS, True
    frame[75:105, 100:130] = (30, 60, 200) + 25 * CHECKS
    return frame, mask


def overlap(fields, mask, index=1):
    found = fields["labels"] == index
    return (found & mask).sum() / (found | mask).sum()


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """With the trunk, and rough outlines. `test_following.py` has the click model."""
    return without_click_model(tmp_path_factory.mktemp("teaching"))


@pytest.fixture(scope="module")
def taught(models):
    agent = Agent("cpu", models=models)
    for x in range(10, 40, 3):
        agent.step(scene(x)[0])
    agent.teach("red", x + 15, 35)
    agent.teach("blue", 115, 90)
    agent.ignored = [(0, 0.95, 0.05, 1)]
    agent.tuning = replace(agent.tuning, lambda_r=2.0)
    for x in range(40, 70, 3):
        agent.step(scene(x)[0])
    return agent.checkpoint()


@pytest.fixture
def agent(taught, models):
    agent = Agent.restore(taught, "cpu", models=models, plain=True)
    agent.step(scene(100)[0], learn=False)
    return agent


def test_one_click_outlines_a_moving_thing_on_the_next_frame_without_learning(models):
    agent = Agent("cpu", models=models, plain=True)
    for x in (10, 13):
        agent.step(scene(x)[0], learn=False)
    agent.teach("red", 28, 35)
    assert agent.labels == ["background", "red"]
    assert overlap(agent.step(scene(16)[0], learn=False), scene(16)[1]) > 0.75


def test_objects_report_box_centre_and_velocity(agent):
    objects = {found["label"]: found for found in agent.step(scene(104)[0], learn=False).objects}
    np.testing.assert_allclose(objects["red"]["box"], (104, 20, 134, 50), atol=4)
    np.testing.assert_allclose(objects["red"]["velocity"], (4, 0), atol=0.3)
    np.testing.assert_allclose(objects["blue"]["centre"], (115, 90), atol=4)


def test_a_late_click_refers_to_the_frame_that_was_seen(models):
    agent = Agent("cpu", models=models, plain=True)
    agent.step(scene(7)[0], learn=False)
    seen = agent.step(scene(10)[0], learn=False).moment
    for x in (30, 50):
        agent.step(scene(x)[0], learn=False)
    agent.teach("red", 25, 35, moment=seen)  # By now that point shows the table.
    assert overlap(agent.step(scene(53)[0], learn=False), scene(53)[1]) > 0.7


def test_a_late_click_names_the_thing_for_as_long_as_it_is_followed(models):
    agent = Agent("cpu", models=models, plain=True)
    seen = [agent.step(scene(x)[0]).moment for x in range(10, 40, 3)][5]
    agent.teach("red", 40, 35, moment=seen)
    for x in range(40, 76, 3):
        agent.step(scene(x)[0])
    labelled_views = [record for key, record in agent.checkpoint().records.items() if key.startswith("sighting")]
    lefts = [4 * np.nonzero(view["movers"][view["names"] == 1])[2].min() / 2 for view in labelled_views]
    assert min(lefts) < 25 < 55 < max(lefts)


def test_a_click_on_a_frame_of_an_earlier_size_teaches(models):
    agent = Agent("cpu", models=models, plain=True)
    seen = agent.step(np.tile(scene(10)[0], (2, 1, 1))).moment
    agent.step(scene(10)[0])
    agent.teach("blue", 115, HEIGHT + 90, moment=seen)
    agent.teach("corner", WIDTH - 1, 2 * HEIGHT - 1, moment=seen)
    assert [agent.step(scene(x)[0])["labels"][90, 115] for x in (13, 16, 19)] == [1] * 3


def test_labels_survive_a_change_of_size(agent):
    frame, mask = (array.repeat(3, 0).repeat(3, 1) for array in scene(80))
    assert overlap(agent.step(frame, learn=False), mask) > 0.7


def test_a_click_on_background_corrects_and_undo_takes_it_back(agent):
    def blue():
        return (agent.step(scene(100)[0], learn=False)["labels"][75:105, 100:130] == 2).mean()

    assert blue() > 0.7
    agent.teach("background", 115, 90)
    assert blue() < 0.2
    agent.undo()
    assert blue() > 0.7


def test_things_learn_in_every_second_step_and_in_every_one_just_after_a_click(agent):
    def updates():
        for x in range(13, 37, 3):
            before = agent._learner._networks.student.appearance.stem.weight.clone()
            agent.step(scene(x)[0])
            yield not before.equal(agent._learner._networks.student.appearance.stem.weight)

    assert sum(updates()) == 4
    agent.teach("red", 49, 35)
    assert sum(updates()) == 8


def test_removing_a_label_renumbers_no_other(agent):
    agent.forget("red")
    assert agent.labels == ["background", None, "blue"]
    assert set(np.unique(agent.step(scene(103)[0])["labels"])) == {0, 2}
    agent.forget("blue")
    assert (agent.labels, agent.clicks) == (["background"], [])
    assert not any(key.startswith(("lesson", "sighting")) for key in agent.checkpoint().records)


def test_undo_says_what_it_takes_back_covers_forgetting_and_has_a_redo(agent):
    before = agent.clicks
    agent.forget("red")
    assert (agent.undoable, agent.redoable) == ("forgetting “red”", None)
    agent.undo()
    assert (agent.labels, agent.clicks, agent.undoable) == (
        ["background", "red", "blue"],
        before,
        "the click on “blue”",
    )
    assert overlap(agent.refresh(), scene(100)[1]) > 0.7
    agent.redo()
    assert agent.labels == ["background", None, "blue"] and not (agent.refresh()["labels"] == 1).any()
    with pytest.raises(ValueError, match="nothing to redo"):
        agent.redo()


def test_any_acts_are_undone_and_redone_exactly(agent):
    rng, states = np.random.default_rng(0), [(agent.labels, agent.clicks)]
    for _ in range(8):
        if (name := str(rng.choice(["red", "blue", "pen", "background"]))) in agent.labels[1:] and rng.random() < 0.5:
            agent.forget(name)
        else:
            agent.teach(name, *rng.integers(20, 100, 2), by=str(rng.choice(["look", "instance", "role"])))
        states.append((agent.labels, agent.clicks))
    for act, expected in ((agent.undo, states[-2::-1]), (agent.redo, states[1:])):
        for state in expected:
            act()
            assert (agent.labels, agent.clicks) == state


def test_one_labels_clicks_leave_the_others_alone(agent):
    def blue():
        views = {key for key, view in agent.checkpoint().records.items() if 2 in view.get("names", ())}
        return agent.network.read_out[0][1].tolist(), views

    before = blue()
    agent.teach("red", 115, 35, by="role")
    agent.undo()
    agent.forget("red")
    assert blue() == before and [click["by"] for click in agent.clicks] == ["look"]


def test_a_new_name_for_a_clicked_thing_leaves_the_old_names_views_alone(models):
    agent = Agent("cpu", models=models, plain=True)
    for x in range(10, 70, 3):
        agent.step(scene(x)[0])
        if x == 19:
            red = agent.teach("red", x + 15, 35)
    assert agent.teach("box", x + 15, 35) != red
    views = [view for key, view in agent.checkpoint().records.items() if key.startswith("sighting")]
    assert sum(1 in view["names"] for view in views) > 2 and agent.refresh()["labels"][35, x + 15] == 2


def test_a_name_is_one_in_any_case_and_may_be_spaced_as_its_language_is(agent):
    for name in ("RED", "Background", "صندلی\u200cها", "赤い\u3000箱"):
        agent.teach(name, 60, 70)
    assert agent.labels == ["background", "red", "blue", "صندلی\u200cها", "赤い\u3000箱"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"box": (50, 50, 40, 60)}, "box"),
        ({"box": (0, 0, 10, 10)}, "around"),
        ({"box": (0, 0, 90)}, "box"),
        ({"points": [(500, 5, True)]}, "inside the"),
        ({"points": [(5, 5)]}, "points"),
        ({"extent": "most"}, "most"),
    ],
)
def test_a_bad_prompt_is_refused_with_its_cause(agent, options, cause):
    with pytest.raises(ValueError, match=cause):
        agent.outline(45, 55, **options)


@pytest.mark.parametrize(
    ("click", "cause"),
    [
        (("cup", WIDTH, 5), "inside the 160×120"),
        (("cup", 5, float("nan")), "inside"),
        (("  ", 5, 5), "printable"),
        (("a\nb", 5, 5), "printable"),
        (("x" * 65, 5, 5), "1 to 64"),
        (("cup", 5, 5, "smell"), "smell"),
        (("cup", 2, HEIGHT - 2), "ignored region"),
    ],
)
def test_a_bad_click_changes_nothing(agent, click, cause):
    before = agent.checkpoint().to_bytes()
    with pytest.raises(ValueError, match=cause):
        agent.teach(*click)
    assert agent.checkpoint().to_bytes() == before


def test_teaching_needs_a_frame_and_undoing_a_click():
    with pytest.raises(ValueError, match="no frame"):
        Agent("cpu").teach("cup", 1, 1)
    with pytest.raises(ValueError, match="no click"):
        Agent("cpu").undo()


def test_a_saved_agent_comes_back_whole(agent, taught, tmp_path):
    agent.save(tmp_path / "agent.safetensors")
    loaded = Agent.load(tmp_path / "agent.safetensors", "cpu", plain=True)
    assert loaded.checkpoint().to_bytes() == replace(taught, meta=spoil(taught.meta, next_id=agent.next_id)).to_bytes()
    assert (loaded.steps, loaded.labels, loaded.tuning.lambda_r) == (20, ["background", "red", "blue"], 2)
    agent.cut()
    for x in (50, 53):
        ours, theirs = (each.step(scene(x)[0], learn=False) for each in (agent, loaded))
    assert all(np.array_equal(ours[name], theirs[name]) for name in ours)
    assert loaded.step(scene(56)[0]).objects


def test_weights_alone_hold_no_picture_or_name(taught):
    data = taught.weights_only().to_bytes()
    assert b"blue" not in data
    assert all(name == "ownflow" or name.startswith("weights/") for name in safetensors.numpy.load(data))
    assert Agent.restore(Checkpoint.from_bytes(data), "cpu").step(scene(0)[0])["labels"].max() == 0


def test_other_weights_take_over_the_labels(taught):
    agent = Agent.restore(replace(Agent("cpu").checkpoint(), given=taught.given, records=taught.records), "cpu")
    assert overlap(agent.step(scene(80)[0], learn=False), scene(80)[1]) > 0.7


def test_labels_of_format_1_are_read_out_as_they_were(tmp_path):
    folder = format1.unpack(tmp_path)
    stored, expected = Checkpoint.read(folder / "checkpoint.safetensors"), np.load(folder / "expected.npz")
    agent = Agent.restore(stored, "cpu", plain=True)
    *_, last = (agent.step(frame, learn=False) for frame in expected["frames"])
    np.testing.assert_allclose(last["features"], expected["features"], atol=1e-3)
    rows, before = agent.checkpoint().weights["read_out.0"], stored.weights["read_out.0"]
    assert before[[0, 3]].any(1).all() and np.array_equal(rows[[0, 3]], np.pad(before, ((0, 0), (0, 152)))[[0, 3]])


def spoil(arrays, **changes):
    return dict(arrays) | changes


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda c: c.to_bytes()[:-100], "not a readable safetensors"),
        (lambda c: safetensors.numpy.save({"x": np.zeros(1)}), "not an ownflow checkpoint"),
        (lambda c: c.to_bytes().replace(b'{"format": 2', b'{"format": 9'), "format 9"),
        (lambda c: replace(c, weights=spoil(c.weights, maturity=np.float32("nan"))).to_bytes(), "not finite"),
        (
            lambda c: replace(c, weights=spoil(c.weights, maturity=np.zeros(3, "f"))).to_bytes(),
            "does not fit",
        ),
        (lambda c: replace(c, meta=spoil(c.meta, network={})).to_bytes(), "another network"),
        (lambda c: replace(c, given=spoil(c.given, labels=["background", "pen"])).to_bytes(), "not those of"),
        (lambda c: replace(c, meta=spoil(c.meta, steps=10**400)).to_bytes(), "steps must be"),
        (lambda c: replace(c, meta=spoil(c.meta, steps=-1)).to_bytes(), "steps must be"),
        (lambda c: replace(c, optimiser=spoil(c.optimiser, count=np.int64(-1))).to_bytes(), "count is -1"),
        (lambda c: replace(c, weights=spoil(c.weights, maturity=np.float32(1e30))).to_bytes(), "maturity is"),
    ],
)
def test_a_bad_checkpoint_is_refused_with_its_cause(taught, damage, cause):
    with pytest.raises(CheckpointError, match=cause):
        Agent.restore(Checkpoint.from_bytes(damage(taught)), "cpu")


@pytest.mark.parametrize(
    "damage",
    [
        lambda record: None,
        lambda record: spoil(record, pictures=record["pictures"][:1]),
        lambda record: spoil(record, travel=record["travel"] * np.nan),
        lambda record: spoil(record, names=record["names"] * 2),
        lambda record: {"pictures": record["pictures"]},
    ],
)
def test_a_damaged_record_loses_only_itself_and_its_click(taught, damage):
    key = taught.given["clicks"][0]["lesson"]
    records = {other: record for other, record in taught.records.items() if other != key}
    records |= {key: damaged} if (damaged := damage(taught.records[key])) else {}
    agent = Agent.restore(Checkpoint.from_bytes(replace(taught, records=records).to_bytes()), "cpu")
    assert (agent.labels, agent.ignored, agent.steps) == (["background", None, "blue"], [(0, 0.95, 0.05, 1)], 20)
    assert "'red' is lost" in agent.notices[-1]
    assert {key for key in taught.records if key.startswith(("glimpse", "view"))} < set(agent.checkpoint().records)
    assert set(np.unique(agent.step(scene(80)[0])["labels"])) == {0, 2}
    assert not Agent.restore(agent.checkpoint(), "cpu").notices


def test_a_label_outlives_the_loss_of_one_of_its_clicks(agent):
    agent.teach("red", 115, 35)
    checkpoint = agent.checkpoint()
    del checkpoint.records[checkpoint.given["clicks"][0]["lesson"]]
    agent = Agent.restore(checkpoint, "cpu")
    assert [click["label"] for click in agent.clicks] == ["blue", "red"]
    assert overlap(agent.step(scene(80)[0], learn=False), scene(80)[1]) > 0.7


def test_a_label_by_role_marks_what_has_that_role_whatever_it_looks_like(agent):
    """The roles are given: the red and the blue square share one, and a green one has another."""
    frame = scene(40)[0]
    frame[75:105, 20:50] = (40, 190, 60) + 25 * CHECKS
    agent.cut()
    features = agent.step(frame, learn=False)["features"]
    looks = torch.tensor(np.stack([features[y // 4, x // 4] for x, y in ((55, 35), (115, 90), (35, 90))]))

    def roles(_, inputs, meaning):
        red, blue, green = (torch.einsum("nchw,kc->knhw", inputs[0], looks) > 0.8).float()
        return meaning._replace(roles=torch.stack([green, 0 * red, torch.maximum(red, blue), 0 * red], 1))

    agent.network.meanings.register_forward_hook(roles)
    agent.forget("red")
    agent.forget("blue")
    agent.teach("carried", 55, 35, by="role")
    found = agent.step(frame, learn=False)["labels"] == 1
    assert found[20:50, 40:70].mean() > 0.5 and found[75:105, 100:130].mean() > 0.5
    assert not found[75:105, 20:50].any()
