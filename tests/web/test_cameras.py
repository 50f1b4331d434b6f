import re
import socket
from urllib.parse import quote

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
    for name in set(names()) - {"street"}:
        server.call("DELETE", quote(name), 204)


def test_a_camera_is_added_shown_as_lost_edited_and_removed(streams, view, server, paused, refusals):
    viewer = view(view="cameras", overlay="video")
    page, name = viewer.page, "Étage #2, 50% & more"
    thumbnail = '[aria-label="Open street"] canvas'
    expect(page.locator(thumbnail)).to_have_attribute("data-seq", str(paused["seq"]))
    assert viewer.pixels(selector=thumbnail).std() > 3

    page.get_by_label("Address").fill("ftp://127.0.0.1/door")
    viewer.button("Add").click()
    expect(page.locator("#cameras .problem")).not_to_be_empty()
    refusals(viewer, "status of 4")

    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"rtsp://127.0.0.1:{deaf.getsockname()[1]}"
        for label, text in [("Address", f"{address}/door"), ("Name", name), ("User", "me"), ("Password", "s3cret")]:
            page.get_by_label(label, exact=True).fill(text)
        viewer.button("Add").click()
        expect(page.locator("#notice")).to_contain_text(re.compile("Camera lost.*refused", re.I))
        expect(page).to_have_url(re.compile("stream=%C3%89tage"))
        page.reload()
        expect(page).to_have_title(f"{name} · ownflow")

        viewer.button("Pause").click()
        expect(page.locator("#topbar .badge")).to_have_text("Paused, camera lost")
        viewer.button("Edit address or login").click()
        page.locator("dialog").get_by_label("Address").fill(f"{address}/gate")
        page.locator("dialog").get_by_label("Password").fill("n3w")
        with page.expect_request(lambda request: request.method == "PATCH") as sent:
            page.keyboard.press("Enter")
        assert sent.value.post_data_json == {"source": f"{address}/gate", "password": "n3w"}

        expect(page.locator("dialog")).to_have_count(0)
        viewer.choose("Cameras")
        expect(page.locator(".card", has_text=name)).to_contain_text("/gate")
        assert not re.search("s3cret|n3w", page.content())
        viewer.button(f"Remove {name}").click()
        viewer.button("Remove").click()
        expect(viewer.button(f"Open {name}")).to_have_count(0)
    assert streams() == ["street"]

    viewer.choose("Overlay")
    viewer.wait_drawn("video", paused["seq"])


def test_notices_show_and_a_login_or_a_certificate_can_be_dealt_with(view, paused, edit_status):
    viewer = view(overlay="video").wait_drawn("video")
    page, fingerprint, sent = viewer.page, "ab" * 32, []
    page.route(
        re.compile(r"/streams/street(/retry)?$"),
        lambda route: sent.append((route.request.method, route.request.post_data_json)) or route.fulfill(json={}),
    )
    edit_status(
        viewer, notices=["A model is missing."], source_state="reconnecting", retry_in=30, fingerprint=fingerprint
    )

    viewer.button("Try again").click()
    viewer.button("Accept its certificate…").click()
    expect(page.locator("dialog")).to_contain_text(fingerprint)
    viewer.button("Accept").click()
    viewer.wait(lambda: sent == [("POST", None), ("PATCH", {"certificate": fingerprint})], "both requests")

    expect(page.locator("#banner")).to_have_text("A model is missing.")
    viewer.button("Close this notice").click()
    expect(page.locator("#banner")).to_be_empty()
    expect(page.locator("#learning .notice")).to_have_text("A model is missing.")


def test_a_devices_camera_outlasts_a_dead_connection_and_leaves_no_picture_behind(streams, tab, view, server, paused):
    viewer = tab()
    viewer.page.add_init_script("""
        window.cameras = [];
        window.WebSocket = class extends WebSocket {
            constructor(address) {
                super(address);
                if (address.includes("/camera")) cameras.push(this);
            }
        };
    """)
    viewer.go(token=server.token, view="cameras", overlay="video").button("Use this device's camera").click()
    viewer.wait_drawn("video").wait_frames()
    red, green, blue = np.median(viewer.pixels(), (0, 1))
    assert green > max(red, blue) + 50  # Chromium's fake camera films a green card.

    # As when a phone loses its network: nothing gets through, and neither end is told.
    viewer.evaluate("() => void Object.assign(cameras[0], { send() {}, close() {} })")
    viewer.wait(lambda: viewer.evaluate("cameras.length") == 2, "a new connection")
    viewer.wait_frames()

    other = view(view="cameras", overlay="video")
    other.button("Use this device's camera").click()
    expect(other.page).to_have_title("this-device-2 · ownflow")
    other.button("Stop sharing").click()

    viewer.button("Stop sharing").click()
    expect(viewer.page.locator("#notice")).to_contain_text("Waiting for a camera")
    viewer.wait(lambda: not viewer.pixels().any(), "the picture to go")
    viewer.choose("Cameras")
    viewer.button("Use this device's camera").click()
    viewer.wait_drawn("video").wait_frames()
    assert sorted(streams()) == ["street", "this-device", "this-device-2"]


def test_over_plain_http_the_camera_explains_that_it_needs_https(tab, server, paused, streams):
    viewer = tab(server.url.replace("127.0.0.1", REMOTE_NAME)).go(token=server.token, view="cameras")

    viewer.button("Use this device's camera").click()

    expect(viewer.page.locator("#cameras .problem")).to_contain_text("HTTPS")
    assert streams() == ["street"]
