import re
from urllib.parse import urlsplit

from playwright.sync_api import expect

from tests.rigs.proxy import proxy


def background_lightness(viewer):
    colour = viewer.page.evaluate("getComputedStyle(document.body).backgroundColor")
    return int(re.findall(r"\d+", colour)[1])


def test_the_address_keeps_the_view_but_not_the_token(tab, server, paused):
    viewer = tab()
    requested = []
    viewer.page.on("request", lambda request: requested.append(request.url))
    page = viewer.go(token=server.token).wait_drawn("tracks").page
    assert server.token not in page.url

    page.keyboard.press("2")
    viewer.choose("3")
    page.get_by_role("slider", name="Strength").fill("40")
    expect(page).to_have_url(f"{server.url}/#stream=street&overlay=features&strength=40&features.group=3")
    before = viewer.wait_drawn("features").pixels()
    page.reload()

    assert (viewer.wait_drawn("features").pixels() == before).all()
    assert all(url.startswith(server.url) and server.token not in url for url in requested)


def test_a_wrong_address_falls_back_or_says_what_is_wrong(view, paused):
    viewer = view(overlay="nothing", view="nowhere", strength="x", tracks_trails="9").wait_drawn("tracks")

    viewer.go(stream="<b>gone</b>")

    expect(viewer.page.locator("#notice h2")).to_have_text("There is no camera called “<b>gone</b>”")
    viewer.button("Show the cameras").click()
    expect(viewer.button("Open street")).to_be_visible()


def test_a_new_address_wins_over_a_change_that_is_waiting_to_be_written(view, paused):
    page = view().wait_drawn("tracks").page

    # The wait ends while the page is busy, so the write is due before the new address's event.
    page.evaluate("""() => {
        document.querySelector("#rail input:not(:checked)").click();
        setTimeout(() => {
            for (const until = performance.now() + 300; performance.now() < until; );
        }, 100);
        setTimeout(() => (location.hash = "stream=gone"), 120);
    }""")

    expect(page.locator("#notice h2")).to_have_text("There is no camera called “gone”")


def test_signing_in_and_out(tab, server, paused, refusals):
    viewer = tab().go()
    page = viewer.page
    expect(page.locator("#topbar .badge")).to_have_text("Signed out")

    page.get_by_label("Token").fill("a guess")
    page.keyboard.press("Enter")
    expect(page.locator("#sign-in .problem")).to_contain_text("not this server's token")
    page.get_by_label("Token").fill(server.token)
    page.keyboard.press("Enter")
    viewer.wait_drawn("tracks")

    page.route("**/session", lambda route: route.abort(), times=1)
    viewer.button("Sign out").click()
    expect(page.locator(".toast")).to_contain_text("still signed in")
    expect(page.get_by_label("Token")).to_be_hidden()
    refusals(viewer, "net::ERR_")
    viewer.button("Sign out").click()

    expect(page.get_by_label("Token")).to_be_visible()
    assert not viewer.pixels().any()
    viewer.wait(lambda: not viewer.context.cookies(), "the cookie to go")
    refusals(viewer, "status of 401")


def test_a_view_only_link_leaves_the_owner_in_control(tab, server, paused):
    viewer = tab()
    viewer.load(f"{server.url}/#token={server.token}&overlay=video")  # Its + is not escaped.
    viewer.wait_drawn("video").go(token=server.settings["view_token"])

    expect(viewer.page.locator(".toast")).to_contain_text("keeps it")
    viewer.page.reload()
    expect(viewer.button("Resume")).to_be_enabled()


def test_it_works_under_a_proxys_path_and_says_when_the_proxy_drops_sockets(tab, server, paused):
    with proxy(server.url, "/cameras") as front:
        viewer = tab(front.url).go(token=server.token, overlay="video").wait_drawn("video", paused["seq"])
        viewer.button("Step").click()
        viewer.wait_drawn("video", paused["seq"] + 1)

        front.passes_sockets = False
        viewer.page.reload()
        expect(viewer.page.locator(".toast")).to_contain_text("must pass WebSockets")
        viewer.page.close()
        viewer.errors[:] = [error for error in viewer.errors if "WebSocket" not in error]


def test_a_view_only_token_can_look_but_not_touch(tab, server, paused):
    viewer = tab().go(token=server.settings["view_token"]).wait_drawn("tracks")
    page = viewer.page
    expect(page.locator("#topbar")).to_contain_text("View only")
    expect(viewer.button("Resume")).to_be_disabled()

    page.mouse.click(*viewer.spot(10, 10, paused["size"]))
    expect(page.locator("dialog h2")).to_have_text("Every value at 10, 10")
    page.keyboard.press("Escape")
    viewer.button("One frame on").click()
    viewer.choose("Cameras")

    expect(viewer.button("Open street")).to_be_visible()
    expect(viewer.button("Add")).to_be_hidden()
    expect(viewer.button("Remove street")).to_be_hidden()
    assert server.status("street")["seq"] == paused["seq"]


def test_light_and_dark_follow_the_system_until_switched(view, paused):
    viewer = view().wait_drawn("tracks")
    assert background_lightness(viewer) > 200
    viewer.page.emulate_media(color_scheme="dark")
    assert background_lightness(viewer) < 50
    viewer.button("Light or dark").click()
    assert background_lightness(viewer) > 200
    viewer.page.emulate_media(color_scheme="light")


def test_on_a_phone_nothing_sticks_out_and_a_tap_teaches(tab, server, paused):
    viewer = tab(size=(360, 700), has_touch=True).go(token=server.token).wait_drawn("tracks")
    page = viewer.page
    assert viewer.canvas.bounding_box()["width"] > 320

    page.touchscreen.tap(*viewer.spot(90, 60, paused["size"]))
    dialog = page.locator("dialog").bounding_box()
    assert 0 <= dialog["x"] <= 360 - dialog["width"]
    assert 0 <= dialog["y"] <= 700 - dialog["height"]
    viewer.button("Close").tap()
    expect(page.locator("dialog")).to_have_count(0)

    for key in "tf1234567890vgc":
        page.keyboard.press(key)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, key
    page.keyboard.press("?")
    expect(page.locator("dialog")).to_contain_text("Choose an overlay")


def test_on_a_small_phone_the_readout_and_the_timeline_stay_on_screen(tab, server, paused):
    viewer = tab(size=(320, 640)).go(token=server.token, overlay="roles").wait_drawn("roles")
    expect(viewer.page.locator("#banner")).to_contain_text(re.compile("Outlines are rough.*ownflow models"))
    viewer.button("Close this notice").click()
    for x in (2, 40, 55, 93):
        viewer.hover(viewer.spot(x, 40, paused["size"]))
        expect(viewer.page.locator(".readout")).to_contain_text(f"{x}, 40")
        box = viewer.page.locator(".readout").bounding_box()
        assert 0 <= box["x"] <= 320 - box["width"]

    viewer.page.keyboard.press("r")
    expect(viewer.button("Stop recording")).to_be_in_viewport(ratio=1)
    assert viewer.page.locator(".track").bounding_box()["width"] > 250


def test_it_reconnects_by_itself_after_the_server_restarts(view, server, live, refusals):
    viewer = view(overlay="video").wait_drawn("video")
    server.settings["port"] = urlsplit(server.url).port

    server.kill()
    expect(viewer.page.locator("#notice")).to_contain_text("The server does not answer")
    server.start()

    expect(viewer.page.locator("#topbar .badge")).to_contain_text("Live")
    shown = viewer.seq()
    viewer.wait(lambda: viewer.seq() != shown, "a new frame")
    viewer.wait_frames()
    refusals(viewer, "net::ERR_")
