import numpy as np
import pytest
from playwright.sync_api import expect

from ownflow.app.colour import CATEGORIES

MARKUP = "<img src=x>&amp; =1"


@pytest.fixture
def taught(server):
    """Reads what the server has been taught, and takes it all back afterwards."""

    def read():
        return server.call("GET", "demo/labels").json()

    yield read
    for _ in read()["clicks"]:
        server.call("POST", "demo/labels/undo")


def most_colourful_spot(server):
    frame = server.snapshot("demo", "frame")["frame"].astype(int)
    oddness = np.abs(frame - np.median(frame, (0, 1))).sum(-1)[8:-8, 8:-8]
    y, x = np.unravel_index(oddness.argmax(), oddness.shape)
    return int(x) + 8, int(y) + 8


def test_a_click_teaches_on_the_frame_that_was_seen(view, server, live, taught):
    viewer = view().wait_drawn("flow")
    viewer.page.mouse.click(*viewer.spot(30, 40, live["size"]))
    viewer.page.get_by_role("textbox", name="Name").fill("cup")
    seen = viewer.seq()
    server.wait_running("demo", frames=5)

    with viewer.page.expect_request(lambda request: request.url.endswith("/labels") and request.post_data) as sent:
        viewer.page.keyboard.press("Enter")

    assert sent.value.post_data_json["seq"] == seen
    expect(viewer.page.locator("#taught li")).to_have_text("cup1 click")
    assert taught()["clicks"] == [{"label": "cup", "x": 30, "y": 40, "by": "look"}]
    viewer.wait(lambda: viewer.seq() > seen + 5, "the view to go on")


def test_taught_things_are_outlined_and_names_stay_text(view, server, paused, step, taught):
    viewer = view(overlay="things").wait_drawn("things")
    page = viewer.page
    spot = most_colourful_spot(server)

    page.mouse.click(*viewer.spot(*spot, paused["size"]))
    page.get_by_role("textbox", name="Name").fill(MARKUP)
    viewer.button("Teach").click()
    expect(page.locator("#taught .name")).to_have_text(MARKUP)
    expect(page.locator(".legend .name")).to_have_text(MARKUP)
    expect(page.locator("img[src=x]")).to_have_count(0)

    step(viewer)
    colour = CATEGORIES[(taught()["labels"].index(MARKUP) - 1) % len(CATEGORIES)]

    def outlined():
        return (viewer.pixels() == colour).all(-1).sum() > 30

    viewer.wait(outlined, "an outline")
    viewer.choose("Video")
    viewer.wait_drawn("video").wait(outlined, "an outline on another overlay")
    page.get_by_label("Outline them on every overlay").uncheck()
    viewer.wait(lambda: not outlined(), "the outline to go")


def test_roles_corrections_undo_and_forgetting(view, paused, taught):
    viewer = view().wait_drawn("flow")
    page = viewer.page

    page.mouse.click(*viewer.spot(50, 30, paused["size"]))
    page.get_by_role("textbox", name="Name").fill("pushable")
    viewer.choose("By its role")
    viewer.button("Teach").click()
    expect(page.locator("#taught li")).to_contain_text("by role")
    expect(page.locator("dialog")).to_have_count(0)

    page.mouse.click(*viewer.spot(5, 60, paused["size"]))
    viewer.button("Just background").click()
    expect(page.locator("#taught")).to_contain_text("1 click on background")
    assert [(click["label"], click["x"]) for click in taught()["clicks"]] == [
        ("pushable", 50),
        ("background", 5),
    ]

    viewer.button("Undo").click()
    expect(page.locator("#taught")).not_to_contain_text("on background")
    assert [click["by"] for click in taught()["clicks"]] == ["role"]

    viewer.button("Forget pushable").click()
    viewer.button("Forget").click()
    expect(page.locator("#taught li")).to_have_count(0)
    assert "pushable" not in taught()["labels"]


def test_teaching_by_keyboard_and_a_refused_name(view, paused, taught, refusals):
    viewer = view().wait_drawn("flow")
    page = viewer.page
    page.get_by_role("radio", name="Motion").focus()
    for key in ("Tab", "Shift+ArrowRight", "Shift+ArrowUp", "Enter"):
        page.keyboard.press(key)

    page.keyboard.type("  \n")
    expect(page.locator("dialog .problem")).not_to_be_empty()
    refusals(viewer, "status of 4")
    assert taught()["clicks"] == []

    page.keyboard.type("pen\n")
    expect(page.locator("#taught .name")).to_have_text("pen")
    width, height = paused["size"]
    assert taught()["clicks"] == [{"label": "pen", "x": width // 2 + 1, "y": height // 2 - 1, "by": "look"}]


def test_every_value_at_a_pixel_is_exact(view, server, paused):
    viewer = view().wait_drawn("flow")
    viewer.page.mouse.click(*viewer.spot(41, 22, paused["size"]))
    viewer.button("Every value at this pixel").click()

    shown = viewer.page.locator("dialog.values dt:text-is('features') + dd").inner_text()

    probe = server.call("GET", "demo/probe", params={"x": 41, "y": 22}).json()
    assert np.allclose(np.array(shown.split(), float), probe["features"], rtol=1e-5)
