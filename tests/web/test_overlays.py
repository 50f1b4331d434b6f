import cv2
import numpy as np
from playwright.sync_api import expect

from ownflow.agent.catalogue import CATALOGUE, PARTS
from ownflow.app.colour import colourise
from tests.rigs.waiting import wait_until

OVERLAYS = {
    "Motion": "flow",
    "Features": "features",
    "Look-alikes": "alike",
    "Parts": "parts",
    "Interaction": "interaction",
    "Affordance": "affordance",
    "Roles": "roles",
    "Prediction": "prediction",
    "Surprise": "surprise",
    "Taught things": "things",
    "Video": "video",
}


def distance(a, b):
    return np.abs(a.astype(float) - b).mean()


def lightness(frame):
    return (frame @ [0.299, 0.587, 0.114])[..., None] / 255


def grey(frame):
    """The dim backdrop under an overlay at full strength."""
    return 255 * lightness(frame) * [0.42, 0.46, 0.56]


def enlarged(field, size):
    return np.dstack([cv2.resize(plane, size) for plane in np.atleast_3d(field).transpose(2, 0, 1)])


def heat_over(frame, field):
    shares = enlarged(field, frame.shape[1::-1]).max(-1)
    rise = ((shares - 0.03) / 0.42).clip(0, 1)[..., None]
    cover = rise**2 * (3 - 2 * rise)
    return cover * colourise(CATALOGUE["surprise"], shares) + (1 - cover) * grey(frame)


def readout(viewer):
    box = viewer.page.locator(".readout")
    expect(box).to_be_visible()
    cells = box.evaluate("(box) => [...box.querySelectorAll('dt, dd')].map((cell) => cell.textContent)")
    return {name: text.replace("−", "-") for name, text in zip(cells[::2], cells[1::2], strict=True)}


def test_each_overlay_is_drawn_keeps_changing_and_is_explained(view, live):
    viewer = view()
    sentences = set()
    for title, overlay in OVERLAYS.items():
        viewer.choose(title)
        first = viewer.wait_drawn(overlay).pixels()

        assert first.std() > 3, title
        viewer.wait(lambda first=first: not np.array_equal(viewer.pixels(), first), f"{title} to change")
        expect(viewer.page.get_by_role("group", name="Legend")).not_to_be_empty()
        sentences.add(viewer.page.locator(".sentence").inner_text())
    assert len(sentences) == len(OVERLAYS)


def test_features_have_the_colours_of_the_servers_pictures(view, server, paused):
    viewer = view(overlay="features", strength=100)
    for group, name in [("Main", "features"), ("1", "features.1")]:
        viewer.choose(group)
        spec, array = CATALOGUE[name], server.snapshot("demo", name)[name]
        expected = colourise(spec, enlarged(array, paused["size"]))
        # Drawing large and shrinking again blurs a little, so allow a quarter of the picture's own variety.
        near = 0.25 * distance(expected, expected.mean((0, 1))) + 3
        viewer.wait(lambda e=expected, near=near: distance(viewer.pixels(paused["size"]), e) < near, name)

    viewer.page.get_by_label("Channel").select_option("3")
    channel = cv2.resize(array[..., 3], paused["size"])
    red, _, blue = viewer.pixels(paused["size"]).transpose(2, 0, 1)
    clear = np.abs(channel) > 0.3 * np.abs(channel).max()
    assert np.mean((red > blue)[clear] == (channel > 0)[clear]) > 0.95


def test_flow_takes_its_colour_from_the_wheel_and_can_be_arrows(view, server, paused):
    def fast_pixels():
        server.call("POST", "demo/step")
        flow = server.snapshot("demo", "flow")["flow"]
        fast = cv2.erode((np.hypot(*flow.transpose(2, 0, 1)) > 0.5).astype(np.uint8), np.ones((3, 3))) > 0
        return fast.sum() > 10 and (flow, fast)

    flow, fast = wait_until(fast_pixels, "something to move", timeout=180)
    viewer = view(flow_style="colour", flow_scale="0.5", strength=100).wait_drawn("flow")
    coloured = viewer.pixels(paused["size"])
    shading = 0.7 + 0.6 * lightness(server.snapshot("demo", "frame")["frame"])
    expected = (shading * colourise(CATALOGUE["flow"], 100 * flow)).clip(0, 255)
    assert np.median(np.abs(coloured - expected)[fast]) < 12

    viewer.choose("Arrows")
    arrows = viewer.pixels()
    viewer.choose("Video")
    marked = np.abs(arrows - viewer.wait_drawn("video").pixels()).max(-1) > 30
    moving = cv2.dilate((np.abs(flow).max(-1) > 0.03).astype(np.uint8), np.ones((7, 7)))
    assert marked.any()
    assert cv2.resize(moving, marked.shape[::-1])[marked].mean() > 0.95


def test_heat_maps_show_the_field_of_the_frame_under_them(view, server, paused):
    viewer = view(strength=100)
    fields = server.snapshot("demo", "frame,affordance,roles,parts,surprise")
    cases = [
        ("Affordance", None, fields["affordance"]),
        ("Surprise", None, fields["surprise"]),
        ("Roles", ("Role", "3"), fields["roles"][..., 3]),
        ("Parts", ("Part", "0"), fields["parts"][..., 0]),
    ]
    for title, option, shares in cases:
        viewer.choose(title)
        if option:
            viewer.page.get_by_role("combobox", name=option[0]).select_option(option[1])
        viewer.wait_drawn(OVERLAYS[title], paused["seq"])
        assert distance(viewer.pixels(paused["size"]), heat_over(fields["frame"], shares)) < 6, title


def test_the_interaction_matrix_picks_a_pair(view, server, paused):
    viewer = view(overlay="interaction", strength=100).wait_drawn("interaction")
    expect(viewer.page.locator(".matrix button")).to_have_count(PARTS**2)

    viewer.button("Part 2 on Part 1").click()

    channel = 1 * PARTS + 2
    expect(viewer.button("Part 2 on Part 1")).to_have_attribute("aria-pressed", "true")
    expect(viewer.page.get_by_role("combobox", name="Pair")).to_have_value(str(channel))
    fields = server.snapshot("demo", "frame,interaction")
    expected = heat_over(fields["frame"], fields["interaction"][..., channel])
    assert distance(viewer.pixels(paused["size"]), expected) < 6


def test_a_forecast_is_shown_against_the_frame_that_it_foretold(view, server, paused, step):
    viewer = view(overlay="prediction", prediction_horizon=3, prediction_mode="ahead")
    foretold = viewer.wait_drawn("prediction", paused["seq"]).pixels()
    expected = server.snapshot("demo", "prediction.3")["prediction.3"]
    assert distance(viewer.pixels(paused["size"]), expected) < 6

    viewer.choose("Wipe")
    expect(viewer.page.locator(".hint")).to_contain_text("was not received for this frame")
    step(viewer, 3)
    wiped = viewer.wait_drawn("prediction").pixels()
    viewer.page.mouse.move(*viewer.spot(48, 10, paused["size"]))
    viewer.page.mouse.down()
    viewer.page.mouse.move(*viewer.spot(76, 10, paused["size"]), steps=2)
    viewer.page.mouse.up()
    expect(viewer.page.get_by_role("slider", name="Wipe")).to_have_value("80")
    viewer.choose("Error")
    viewer.wait_drawn("prediction")
    viewer.choose("Video")
    came = viewer.wait_drawn("video").pixels()

    height, width = came.shape[:2]
    left, right = np.s_[: height - 50, : width // 2 - 25], np.s_[: height - 50, width // 2 + 25 :]
    assert not np.array_equal(foretold[left], came[left])
    assert np.array_equal(wiped[left], foretold[left])
    assert np.array_equal(wiped[right], came[right])


def test_hovering_reads_the_pixel_and_shows_what_looks_alike(view, server, paused):
    viewer = view().wait_drawn("flow", paused["seq"])
    fields = server.snapshot("demo", "frame,flow,features")
    y, x = np.unravel_index(np.abs(fields["flow"]).sum(-1).argmax(), fields["flow"].shape[:2])

    viewer.page.mouse.move(*viewer.spot(x, y, paused["size"]))
    shown = readout(viewer)
    assert shown["x, y"] == f"{x}, {y}"
    assert np.allclose(np.array(shown["Right, down"].split(", "), float), fields["flow"][y, x], rtol=0.1, atol=0.3)

    viewer.choose("Look-alikes")
    viewer.wait_drawn("alike")
    cells = fields["features"]
    stride = CATALOGUE["features"].stride
    viewer.page.mouse.move(*viewer.spot(x, y, paused["size"]))
    likeness = cells @ cells[y // stride, x // stride]
    backdrop = cv2.resize(grey(fields["frame"]), cells.shape[1::-1], interpolation=cv2.INTER_AREA)
    glow = np.abs(viewer.pixels(cells.shape[1::-1]) - backdrop).sum(-1).ravel()[likeness.argsort(axis=None)]
    assert glow[-4:].mean() > glow[:40].mean() + 30


def test_the_grid_shows_every_field_of_one_frame(view, paused):
    viewer = view(view="grid")
    tiles = viewer.page.locator("#grid .tile")
    expect(tiles).to_have_count(len(CATALOGUE) + 1)  # Look-alikes is a second view of the features.

    for tile in tiles.all():
        tile.scroll_into_view_if_needed()
        canvas = tile.locator("canvas")
        expect(canvas).to_have_attribute("data-seq", str(paused["seq"]))
        if not tile.get_attribute("aria-label").startswith("Prediction"):
            expect(canvas).not_to_have_attribute("data-overlay", "")

    viewer.button("Motion, group 2").click()
    viewer.wait_drawn("flow")
    expect(viewer.page.get_by_role("radio", name="2", exact=True)).to_be_checked()


def test_it_asks_only_for_what_it_shows(tab, server, live):
    viewer = tab()
    asked = viewer.watch_subscriptions()

    def wait_asking(*names):
        wanted = [{"frame.packed", "gauges.json", *names}]
        viewer.wait(lambda: asked == wanted, f"a subscription to {wanted}")

    viewer.go(token=server.token)
    wait_asking("flow.packed")
    viewer.choose("3")
    wait_asking("flow.3.packed")
    viewer.choose("Video")
    wait_asking()

    viewer.wait_drawn("video").button("Pause the view").click()
    viewer.wait(lambda: not asked, "a paused view to hang up")
    viewer.button("Go live").click()
    wait_asking()

    hide = """(hidden) => {
        Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
        document.dispatchEvent(new Event("visibilitychange"));
    }"""
    viewer.page.evaluate(hide, True)
    viewer.wait(lambda: not asked, "a hidden tab to hang up")
    viewer.page.evaluate(hide, False)
    viewer.wait_frames()
