import csv
import re

import pytest
from playwright.sync_api import expect

YELLOW = (0xFF, 0xD5, 0x4A)


@pytest.fixture
def zones(server):
    yield lambda: server.call("GET", "street/zones").json()
    server.call("PUT", "street/zones", json=[])


@pytest.fixture
def review(tab, server, paused):
    """Opens the events page of the camera whose events were stored beforehand."""

    def open_page(token=server.token, **options):
        viewer = tab(**options)
        viewer.context.request.post(f"{server.url}/api/v1/session", data={"token": token})
        viewer.load(f"{server.url}/events.html#stream=porch")
        expect(viewer.page.locator(".event").first).to_be_visible()
        return viewer

    return open_page


def name_zone(viewer, name):
    viewer.page.get_by_role("textbox", name="Name").fill(name)
    viewer.page.keyboard.press("Enter")
    expect(viewer.page.locator("dialog")).to_have_count(0)


def test_a_drawn_line_counts_a_walker_in_the_chart_the_csv_and_the_events(view, server, paused, step_until, zones):
    viewer = view(overlay="video").wait_drawn("video")
    page, size = viewer.page, paused["size"]

    viewer.button("Draw a line").click()
    viewer.drag(viewer.spot(60, 0, size), viewer.spot(60, 71, size))
    name_zone(viewer, "<i>kerb")

    [line] = zones()
    assert line["points"] == [pytest.approx([0.63, y], abs=0.02) for y in (0, 1)]
    step_until(lambda _: server.http.get("/api/v1/events?stream=street&kind=crossed").json(), "a crossing")
    expect(page.locator("#latest")).to_contain_text("crossed <i>kerb")
    expect(page.locator(".counts g").first).to_be_attached()

    def agreed():
        counts = server.call("GET", "street/counts").json()["lines"]["<i>kerb"]
        shown = viewer.texts("#zones li > .row:first-child b")
        return shown == [str(counts["left"]), str(counts["right"])] and counts["left"] + counts["right"]

    crossings = viewer.wait(agreed, "the server's counts")
    with viewer.download(page.get_by_role("link", name="CSV").click).open() as file:
        assert sum(int(row["count"]) for row in csv.DictReader(file)) >= crossings

    with page.context.expect_page() as opened:
        page.locator("#latest > a", has_text="crossed").first.click(modifiers=["ControlOrMeta"])
    with opened.value as events:
        expect(events.locator("dialog h2")).to_contain_text("crossed <i>kerb")


def test_an_area_is_clicked_out_renamed_and_removed(view, paused, zones):
    viewer = view(overlay="video").wait_drawn("video")
    size, corners = paused["size"], [(10, 30), (50, 30), (30, 60)]

    viewer.button("Draw an area").click()
    viewer.drag(viewer.spot(10, 30, size), viewer.spot(50, 30, size))
    expect(viewer.page.locator(".toast")).to_contain_text("too thin")
    for corner in [*corners, corners[0]]:
        viewer.drag(viewer.spot(*corner, size))
    name_zone(viewer, "step")

    assert zones()[0]["points"] == [pytest.approx([x / size[0], y / size[1]], abs=0.02) for x, y in corners]
    assert (viewer.pixels() == YELLOW).all(-1).sum() > 100
    viewer.button("step").click()
    name_zone(viewer, "porch")
    viewer.button("Remove porch").click()
    viewer.button("Remove").click()
    viewer.wait(lambda: not (viewer.pixels() == YELLOW).all(-1).any(), "the area to go")
    assert zones() == []


def test_events_are_paged_filtered_played_marked_as_usual_and_deleted(review, server):
    viewer = review()
    page = viewer.page
    cards = page.locator(".event")
    expect(cards).to_have_count(48)
    viewer.button("Show older events").click()
    expect(cards).to_have_count(52)
    page.get_by_label("Thing").select_option("<b>cat")
    expect(cards).to_have_text([re.compile("<b>cat is in view")])
    page.get_by_label("Thing").select_option("")
    viewer.button("Left").click()
    expect(cards).to_have_count(1)

    cards.click()
    viewer.choose("Clip")
    viewer.wait(lambda: viewer.evaluate("document.querySelector('video').currentTime") > 0, "the clip to play")
    viewer.button("This is usual here").click()
    expect(cards).to_contain_text("usual")
    page.reload()
    viewer.button("Delete").click()
    page.get_by_role("dialog", name="Delete this event?").get_by_role("button", name="Delete").click()
    expect(page.locator("#list")).to_have_text("No event matches these filters.")

    viewer.button("Marked as usual").click()
    viewer.button("Report again").click()
    viewer.wait(lambda: server.http.get("/api/v1/events/usual").json() == [], "the mark to go")


def test_on_a_phone_a_watcher_reads_events_and_can_change_nothing(review, server):
    viewer = review(server.settings["view_token"], size=(320, 640), has_touch=True)
    page = viewer.page
    assert page.evaluate("document.documentElement.scrollWidth") <= 320

    page.locator(".event", has_text="cat").tap()

    expect(page.locator("dialog img")).to_be_in_viewport(ratio=1)
    expect(page.locator("dialog .actions")).to_have_count(0)
    viewer.button("Older").tap()
    expect(page.locator("dialog h2")).to_have_text([re.compile("crossed|left")])
