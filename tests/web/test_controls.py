import re

import numpy as np
from playwright.sync_api import expect

from ownflow.agent.checkpoint import Checkpoint


def test_pause_step_and_freeze(view, server, learning):
    viewer = view().wait_drawn("tracks")
    badge = viewer.page.locator("#topbar .badge")

    viewer.button("Freeze learning").click()
    expect(badge).to_have_text("Live, not learning")
    viewer.button("Pause").click()
    expect(badge).to_have_text("Paused")
    before = server.call("POST", "street/step").json()
    viewer.wait_drawn("tracks", before["seq"])

    viewer.button("Step").click()
    viewer.wait_drawn("tracks", before["seq"] + 1)
    assert server.status("street")["steps"] == before["steps"]

    viewer.button("Resume learning").click()
    viewer.button("Resume").click()
    expect(badge).to_have_text("Live")
    server.wait_for("street", lambda status: status["steps"] > before["steps"])


def test_tuning_and_a_refused_value(view, server, paused, refusals):
    viewer = view().wait_drawn("tracks")
    page = viewer.page
    page.get_by_text("Tuning").click()

    for label, value in [("Learning rate", "0.0005"), ("Weight of E", "2")]:
        page.get_by_label(label).fill(value)
        page.keyboard.press("Enter")
    page.get_by_role("combobox", name="Interaction travels with").select_option("eq15")
    wanted = paused["tuning"] | {"learning_rate": 0.0005, "lambda_e": 2, "transport": "eq15"}
    server.wait_for("street", lambda status: status["tuning"] == wanted)

    page.get_by_label("Learning rate").fill("5")
    page.keyboard.press("Enter")
    expect(page.locator(".toast")).to_contain_text("“Learning rate” must be")
    expect(page.get_by_label("Learning rate")).to_have_value("0.0005")
    refusals(viewer, "status of 4")
    server.change("street", **paused["tuning"])


def test_a_region_to_ignore_is_drawn_and_removed(view, server, paused):
    viewer = view(overlay="video").wait_drawn("video")
    page, (width, height) = viewer.page, paused["size"]
    plain = viewer.pixels(paused["size"])
    page.get_by_text("Regions to ignore").click()
    viewer.button("Draw a region").click()
    viewer.drag(viewer.spot(20, 20, paused["size"]), viewer.spot(50, 20, paused["size"]))
    expect(page.locator(".toast")).to_contain_text("too thin")

    page.mouse.move(*viewer.spot(47.5, 35.5, paused["size"]))
    page.mouse.down()
    page.mouse.move(*viewer.spot(23.5, 17.5, paused["size"]), steps=2)
    page.mouse.up()

    expect(viewer.button("Remove region 1")).to_be_visible()
    expected = [24 / width, 18 / height, 48 / width, 36 / height]
    assert np.allclose(server.status("street")["ignore"], [expected], atol=0.01)
    changed = np.abs(viewer.pixels(paused["size"]) - plain).sum(-1) > 0
    assert changed[20:34, 26:46].mean() > 0.9
    assert not changed[:, 52:].any()

    viewer.button("Remove region 1").click()
    server.wait_for("street", lambda status: status["ignore"] == [])


def test_a_checkpoint_is_saved_and_loaded_after_starting_over(view, server, learning, paused, tmp_path):
    viewer = view().wait_drawn("tracks")
    page = viewer.page
    page.get_by_text("Checkpoint").click()
    saved = tmp_path / "saved.safetensors"
    viewer.download(viewer.button("Save everything").click).copy(saved)
    weights = viewer.download(viewer.button("Save weights").click)
    Checkpoint.from_bytes(weights.read_bytes())
    assert weights.stat().st_size < saved.stat().st_size

    viewer.button("Start over…").click()
    viewer.button("Cancel").click()
    assert server.status("street")["steps"] == paused["steps"]
    viewer.button("Start over…").click()
    viewer.button("Start over").click()
    expect(page.locator("#learning header small")).to_have_text("0 frames learned")
    viewer.choose("Interaction")
    expect(page.locator(".hint")).to_have_text("Nothing has touched anything lately.")

    page.locator("input[type=file]").set_input_files(saved)
    viewer.button("Load").click()
    expect(page.locator("#learning header small")).to_have_text(f"{paused['steps']:,} frames learned")
    viewer.button("Resume").click()
    viewer.wait_frames()


def test_a_load_says_first_what_it_drops_and_can_be_taken_back(view, server, paused, taught, tmp_path, refusals):
    server.call("POST", "street/labels", json={"label": "cup", "x": 40, "y": 40})
    weights, junk = tmp_path / "weights.safetensors", tmp_path / "junk.safetensors"
    weights.write_bytes(server.call("GET", "street/checkpoint").content)
    junk.write_bytes(b"not a checkpoint at all")
    viewer = view(overlay="video").wait_drawn("video")
    page = viewer.page
    page.get_by_text("Checkpoint", exact=True).click()

    page.locator("input[type=file]").set_input_files(junk)
    expect(page.locator(".toast")).to_contain_text("Choose a file that “Save weights” or “Save everything” made")
    assert "deserializing" not in page.locator(".toast").inner_text()
    refusals(viewer, "status of 422")

    page.locator("input[type=file]").set_input_files(weights)
    expect(page.locator("dialog")).to_contain_text(re.compile("no names.*drops.*the name “cup”"))
    uploads = []
    page.route("**/checkpoint*", lambda route: uploads.append(route), times=1)
    viewer.button("Load").click()
    expect(page.get_by_role("progressbar")).to_be_visible()
    viewer.wait(lambda: uploads, "the upload")[0].continue_()
    expect(page.locator(".toast").last).to_contain_text("Loaded, without “cup”")
    expect(page.locator("#taught li")).to_have_count(0)

    page.get_by_role("button", name="Go back to").click()
    viewer.button("Go back").click()
    expect(page.locator("#taught .list .name")).to_have_text("cup")
