import re

import numpy as np
from playwright.sync_api import expect


def test_every_overlay_works_on_a_frame_that_came_without_it(view, paused, step):
    viewer = view(overlay="features").wait_drawn("features", paused["seq"])
    first = viewer.pixels()
    last = step(viewer, 4)
    assert not np.array_equal(viewer.pixels(), first)

    viewer.page.get_by_role("slider", name="Frame").fill("-4")
    assert np.array_equal(viewer.wait_drawn("features", paused["seq"]).pixels(), first)
    for title, overlay in [("Surprise", "surprise"), ("Prediction", "prediction"), ("Parts", "parts")]:
        viewer.choose(title)
        viewer.wait_drawn(overlay, paused["seq"])

    viewer.button("One frame back").click()  # To before the page was opened.
    viewer.wait_drawn("parts", paused["seq"] - 1)
    viewer.button("Go live").click()
    viewer.wait_drawn("parts", last)
    viewer.button("One frame on").click()
    viewer.wait_drawn("parts", last + 1)


def test_the_timeline_has_a_bar_for_each_held_frame_and_marks_a_gap(view, server, paused, step):
    viewer = view(overlay="video").wait_drawn("video", paused["seq"])
    page = viewer.page
    page.wait_for_timeout(1000)  # The gap.
    last = step(viewer)

    expect(page.locator(".track .gap")).to_have_attribute("d", re.compile(r"M299 0V100$"))
    expect(page.locator("#timeline .key")).to_have_text("Surprise0.5 or moregap in time")
    page.get_by_role("slider", name="Frame").fill("-299")
    viewer.wait(lambda: viewer.seq() < last - 5, "the first frame")
    bars = page.locator(".track :is(.usual, .surprising)").all()
    count = last - viewer.seq() + 1
    viewer.wait(lambda: sum(path.get_attribute("d").count("M") for path in bars) == count, "a bar for each frame")


def test_a_paused_view_says_so_and_steps_by_single_frames_while_the_learner_runs(view, server, live):
    viewer = view(overlay="flow")
    page = viewer.page
    viewer.wait_frames(6)
    page.keyboard.press("Space")
    expect(page.locator("#topbar .badge")).to_have_text("View paused")
    held = viewer.seq()

    server.wait_running("street", frames=20)
    assert viewer.seq() == held
    for key, offset in [("ArrowRight", 1), ("ArrowRight", 2), ("Shift+ArrowRight", 12), ("ArrowLeft", 11)]:
        page.keyboard.press(key)
        viewer.wait_drawn("flow", held + offset)
    page.keyboard.press("l")
    viewer.wait(lambda: viewer.seq() > held + 19, "the present")
    expect(page.locator("#topbar .badge")).to_contain_text("Live")


def test_play_replays_every_frame_and_the_scale_does_not_depend_on_the_way_there(view, paused):
    viewer = view(overlay="flow").wait_drawn("flow", paused["seq"])
    direct = viewer.pixels(), viewer.texts(".legend")
    viewer.page.get_by_role("slider", name="Frame").fill("-6")
    viewer.wait_drawn("flow", paused["seq"] - 6).canvas.evaluate("""(canvas) => {
        window.seen = new Set();
        new MutationObserver(() => seen.add(Number(canvas.dataset.seq))).observe(canvas, { attributes: true });
    }""")

    viewer.button("Play").click()

    viewer.wait_drawn("flow", paused["seq"])
    assert viewer.evaluate("[...seen]")[-6:] == list(range(paused["seq"] - 5, paused["seq"] + 1))
    assert np.array_equal(viewer.pixels(), direct[0])
    assert viewer.texts(".legend") == direct[1]


def test_arrow_keys_step_after_a_click_on_the_list_or_the_picture(view, paused):
    viewer = view(overlay="flow").wait_drawn("flow", paused["seq"])
    keyboard = viewer.page.keyboard

    viewer.choose("Video")
    keyboard.press("ArrowLeft")
    viewer.wait_drawn("video", paused["seq"] - 1)

    viewer.drag(viewer.spot(30, 30, paused["size"]))
    keyboard.type("cup")
    keyboard.press("Escape")
    expect(viewer.page.locator("dialog")).to_have_count(0)
    keyboard.press("ArrowLeft")
    viewer.wait_drawn("video", paused["seq"] - 2)


def test_curves_and_rates_follow_the_learner(view, server, learning):
    viewer = view(overlay="video")
    page = viewer.page
    for line in page.locator("#learning .chart :is(.ours, .baseline)").all():
        expect(line).to_have_attribute("d", re.compile("L.*L"))
    for unit in ("camera fps", "learner fps", "drawn fps"):
        expect(page.locator(".rates div", has_text=unit)).to_have_text(re.compile("[1-9]"))
    for unit in ("ms latency", "dropped", "Mbit/s"):
        expect(page.locator(".rates div", has_text=unit)).to_have_text(re.compile(r"^\d"))

    server.change("street", paused=True)
    status = server.call("POST", "street/step").json()
    expect(page.locator("#learning header")).to_contain_text(f"{status['steps']:,} frames learned")
    expect(page.locator(".keys")).to_contain_text(f"Copying {status['health']['copy_psnr']:.1f} dB")
    page.get_by_text("Every number").click()
    for name in status["health"] | status["losses"]:
        expect(page.locator("#learning dt").get_by_text(name, exact=True)).to_be_visible()
