import cv2
import numpy as np
from playwright.sync_api import expect

from ownflow.app.colour import CATEGORIES

MARKUP = "<img src=x>&amp; =1"


def clicks(taught):
    return [(click["label"], click["x"], click["y"], click["by"]) for click in taught()["clicks"]]


def begin(viewer, size, *points):
    """Clicks or drags, and waits for the final outline. Returns what the page last asked to have outlined."""
    with viewer.page.expect_request(
        lambda sent: sent.url.endswith("/outline") and not sent.post_data_json["quick"]
    ) as last:
        viewer.drag(*(viewer.spot(*point, size) for point in points))
    expect(viewer.page.locator("dialog")).to_have_attribute("data-outline", "final")
    return last.value.post_data_json


def most_colourful_spot(server):
    frame = server.snapshot("street", "frame")["frame"].astype(int)
    oddness = np.abs(frame - np.median(frame, (0, 1))).sum(-1)[8:-8, 8:-8]
    y, x = np.unravel_index(oddness.argmax(), oddness.shape)
    return int(x) + 8, int(y) + 8


def test_a_click_teaches_on_the_frame_that_was_seen(view, server, live, taught):
    viewer = view().wait_drawn("tracks")
    viewer.page.mouse.click(*viewer.spot(30, 40, live["size"]))
    viewer.page.get_by_role("textbox", name="Name").fill("cup")
    seen = viewer.seq()
    server.wait_running("street", frames=5)

    with viewer.page.expect_request(lambda request: request.url.endswith("/labels") and request.post_data) as sent:
        viewer.page.keyboard.press("Enter")

    assert sent.value.post_data_json["seq"] == seen
    expect(viewer.page.locator("#taught li")).to_have_text("cupthis kind, 1 click")
    assert clicks(taught) == [("cup", 30, 40, "look")]
    viewer.wait(lambda: viewer.seq() > seen + 5, "the view to go on")


def test_outlines_follow_teaching_and_forgetting_while_paused_and_names_stay_text(view, server, paused, taught):
    viewer = view(overlay="things").wait_drawn("things")
    page = viewer.page
    spot = most_colourful_spot(server)

    page.mouse.click(*viewer.spot(*spot, paused["size"]))
    page.get_by_role("textbox", name="Name").fill(MARKUP)
    viewer.button("Teach").click()
    expect(page.locator("#taught li .name")).to_have_text(MARKUP)
    expect(page.locator(".legend .name")).to_have_text(MARKUP)
    expect(page.locator("img[src=x]")).to_have_count(0)

    colour = CATEGORIES[(taught()["labels"].index(MARKUP) - 1) % len(CATEGORIES)]

    def outlined():
        return (viewer.pixels() == colour).all(-1).sum() > 30

    viewer.wait(outlined, "an outline")
    viewer.choose("Video")
    viewer.wait_drawn("video").wait(outlined, "an outline on another overlay")
    page.get_by_label("Outline them on every overlay").uncheck()
    viewer.wait(lambda: not outlined(), "the outline to go")

    viewer.choose("Taught things")
    viewer.wait(outlined, "the outline on its own overlay")
    viewer.button(f"Forget {MARKUP}").click()
    viewer.button("Forget").click()
    viewer.wait(lambda: not outlined(), "the outline to be forgotten")
    viewer.button(f"Undo forgetting “{MARKUP}”").click()
    viewer.wait(outlined, "the outline to come back")
    assert viewer.seq() == paused["seq"]


def test_the_outline_shows_and_is_mended_before_the_name_is_given(view, server, paused, taught):
    viewer = view(overlay="video").wait_drawn("video")
    size, page = paused["size"], viewer.page
    plain = viewer.pixels(size)

    asked = begin(viewer, size, (20, 20), (50, 45))
    assert np.allclose(asked["box"], [20, 20, 50, 45], atol=1)
    png = server.call("POST", "street/outline", json=asked).content
    mask = cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_GRAYSCALE)
    dimmed = (plain - viewer.pixels(size)).sum(-1) > 0.15 * plain.sum(-1)
    depth = cv2.distanceTransform(mask, cv2.DIST_L2, 3)
    y, x = map(int, np.unravel_index(depth.argmax(), depth.shape))
    assert not dimmed[y, x]
    assert dimmed[mask == 0].mean() > 0.7

    assert begin(viewer, size, (x, y))["points"] == [[x, y, False]]
    viewer.button("Take back the last piece").click()
    expect(page.locator("dialog")).to_have_attribute("data-outline", "final")
    assert begin(viewer, size, (70, 50))["points"] == [[70, 50, True]]
    viewer.choose("Whole")
    viewer.choose("This one")
    page.get_by_role("textbox", name="Name").fill("mine")
    with page.expect_request(lambda request: request.url.endswith("/labels") and request.post_data) as sent:
        viewer.button("Teach").click()

    wanted = {"box": asked["box"], "points": [[70, 50, True]], "extent": "whole", "by": "instance"}
    assert wanted.items() <= sent.value.post_data_json.items()
    expect(page.locator("#taught li")).to_contain_text("this one, 1 click")


def test_names_ignore_case_and_undo_names_what_it_takes_back(view, paused, taught):
    viewer = view(overlay="video").wait_drawn("video")
    page = viewer.page

    for name, spot, said in [
        ("Man", (50, 30), "“Man”"),
        ("man", (52, 30), "“Man”"),
        ("Background", (5, 60), "as background"),
    ]:
        viewer.drag(viewer.spot(*spot, paused["size"]))
        page.get_by_role("textbox", name="Name").fill(name)
        viewer.choose("By role")
        viewer.button("Teach").click()
        expect(page.locator("dialog")).to_have_count(0)
        expect(page.locator(".toast").last).to_contain_text(said)
    expect(page.locator("#taught li")).to_have_text(["Manby role, 2 clicks"])

    viewer.button("Undo the click on “background”").click()
    expect(viewer.button("Undo the click on “Man”")).to_be_visible()
    viewer.button("Undo the click on “Man”").dispatch_event("click", {"detail": 2})  # The rest of a double click.
    viewer.button("Redo the click on “background”").click()
    expect(page.locator("#taught")).to_contain_text("1 click on background")
    assert [label for label, *_ in clicks(taught)] == ["Man", "Man", "background"]


def test_what_cannot_be_taught_is_refused_before_a_name_is_asked_for(view, server, paused, edit_status):
    viewer = view(overlay="video").wait_drawn("video", paused["seq"])
    page = viewer.page
    viewer.button("One frame back").click()
    viewer.wait_drawn("video", paused["seq"] - 1)

    for changes, said in [
        ({"ignore": [[0, 0, 0.5, 0.5]]}, "Regions to ignore"),
        ({"held": [[paused["seq"], paused["seq"]]]}, "no longer has this frame"),
    ]:
        edit_status(viewer, **changes)
        viewer.drag(viewer.spot(10, 10, paused["size"]))
        expect(page.locator(".toast").last).to_contain_text(said)
        expect(page.locator("dialog")).to_have_count(0)


def test_a_lost_thing_says_so(view, server, paused, taught, edit_status):
    server.call("POST", "street/labels", json={"label": "mine", "x": 40, "y": 40, "by": "instance"})
    viewer = view(overlay="things").wait_drawn("things")

    edit_status(viewer, lost=["mine"])

    expect(viewer.page.locator("#taught li .badge")).to_have_text("Lost")
    expect(viewer.page.locator(".hint")).to_have_text("Lost from view: “mine”")


def test_teaching_by_keyboard_and_a_refused_name(tab, server, paused, taught, refusals):
    viewer = tab().go(token=server.token).wait_drawn("tracks")  # A new tab, whose window has the focus.
    page = viewer.page
    viewer.button("One frame back").focus()
    for key in ("Shift+Tab", "Shift+ArrowRight", "Shift+ArrowUp", "Enter"):
        page.keyboard.press(key)

    page.keyboard.type("  \n")
    expect(page.locator("dialog .problem")).not_to_be_empty()
    refusals(viewer, "status of 4")
    assert taught()["clicks"] == []

    page.keyboard.type("pen\n")
    expect(page.locator("#taught li .name")).to_have_text("pen")
    width, height = paused["size"]
    assert clicks(taught) == [("pen", width // 2 + 1, height // 2 - 1, "look")]


def test_every_value_at_a_pixel_is_of_the_frame_on_show(view, server, paused):
    viewer = view(overlay="video").wait_drawn("video", paused["seq"])
    viewer.page.get_by_role("slider", name="Frame").fill("-5")
    viewer.wait_drawn("video", paused["seq"] - 5).drag(viewer.spot(41, 22, paused["size"]))
    viewer.button("Every value at this pixel").click()

    shown = viewer.page.locator("dialog.values dt:text-is('features') + dd").inner_text()

    probe = server.call("GET", "street/probe", params={"x": 41, "y": 22, "seq": paused["seq"] - 5}).json()
    assert np.allclose(np.array(shown.split(), float), probe["features"], rtol=1e-5)
    expect(viewer.page.locator("dialog.values")).to_contain_text(f"#{paused['seq'] - 5}")
