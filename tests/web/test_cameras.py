import re
import socket

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.rigs.browser import REMOTE_NAME


@pytest.fixture
def streams(server):
    """Lists the server's streams, and removes the added ones afterwards."""

    def names():
        return [status["name"] for status in server.call("GET", "").json()]

    yield names
    for name in set(names()) - {"demo"}:
        server.call("DELETE", name, 204)


def test_a_camera_is_added_shown_as_lost_and_removed(streams, view, paused, refusals):
    viewer = view(view="cameras")
    page = viewer.page
    thumbnail = viewer.button("Open demo").locator("canvas")
    expect(thumbnail).to_have_attribute("data-seq", str(paused["seq"]))
    assert viewer.pixels(canvas=thumbnail).std() > 3

    page.get_by_label("Address").fill("ftp://127.0.0.1/door")
    viewer.button("Add").click()
    expect(page.locator("#cameras .problem")).not_to_be_empty()
    refusals(viewer, "status of 4")

    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        page.get_by_label("Address").fill(f"rtsp://127.0.0.1:{deaf.getsockname()[1]}/door")
        for label, text in [("Name", "door"), ("User", "me"), ("Password", "s3cret")]:
            page.get_by_label(label, exact=True).fill(text)
        viewer.button("Add").click()

        expect(page.locator("#notice")).to_contain_text(re.compile("Camera lost.*refused", re.I))
        viewer.choose("Cameras")
        expect(page.locator(".card", has_text="door").locator(".badge")).to_have_text("Camera lost")
        assert "s3cret" not in page.content()
        viewer.button("Remove door").click()
        viewer.button("Remove").click()
        expect(viewer.button("Open door")).to_have_count(0)
    assert streams() == ["demo"]

    viewer.button("Open demo").click()
    viewer.wait_drawn("flow", paused["seq"])


def test_this_devices_camera_feeds_a_browser_stream(streams, view, server, paused):
    viewer = view(view="cameras", overlay="video")

    viewer.button("Use this device's camera").click()

    viewer.wait_drawn("video").wait_frames()
    assert server.status("this-device")["kind"] == "browser"
    red, green, blue = np.median(viewer.pixels(), (0, 1))
    assert green > max(red, blue) + 50  # Chromium's fake camera films a green card.

    viewer.button("Stop sharing").click()
    expect(viewer.page.locator("#notice")).to_contain_text("Waiting for a camera")
    viewer.button("Use this device's camera").click()
    viewer.wait_frames()


def test_over_plain_http_the_camera_explains_that_it_needs_https(tab, server, paused, streams):
    viewer = tab(server.url.replace("127.0.0.1", REMOTE_NAME)).go(token=server.token, view="cameras")

    viewer.button("Use this device's camera").click()

    expect(viewer.page.locator("#cameras .problem")).to_contain_text("HTTPS")
    assert streams() == ["demo"]
