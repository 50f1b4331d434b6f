import math
import re

import cv2
import numpy as np

from ownflow.agent.catalogue import CATALOGUE, PARTS
from ownflow.app.colour import colourise

OVERLAYS = {
    "Tracks": "tracks",
    "Motion": "flow",
    "Confidence": "confidence",
    "Features": "features",
    "Look-alikes": "alike",
    "Parts": "parts",
    "Interaction": "interaction",
    "Affordance": "affordance",
    "Roles": "roles",
    "Prediction": "prediction",
    "Surprise": "surprise",
    "Taught things": "things",
    "Added fields": "added",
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
    shares = enlarged(field.astype(np.float32), frame.shape[1::-1]).max(-1)
    rise = ((shares - 0.03) / 0.42).clip(0, 1)[..., None]
    cover = rise**2 * (3 - 2 * rise)
    return cover * colourise(CATALOGUE["surprise"], shares) + (1 - cover) * grey(frame)


def legend_colours(viewer):
    styles = viewer.evaluate("() => [...document.querySelectorAll('.legend .dot')].map((dot) => dot.style.background)")
    return np.array([re.findall(r"\d+", style) for style in styles], int)


def readout(viewer):
    cells = viewer.wait(lambda: viewer.texts(".readout:not([hidden]) :is(dt, dd)"), "the readout")
    return {name: text.replace("−", "-") for name, text in zip(cells[::2], cells[1::2], strict=True)}


def test_each_overlay_is_drawn_keeps_changing_and_is_explained(any_view, paused, step):
    viewer = any_view()
    sentences = set()
    for title, overlay in OVERLAYS.items():
        viewer.choose(title)
        first = viewer.wait_drawn(overlay).pixels()
        assert first.std() > 3, title

        step(viewer)
        assert not np.array_equal(viewer.wait_drawn(overlay).pixels(), first), title
        assert viewer.texts(".legend") != [""], title
        sentences.update(viewer.texts(".sentence"))
    assert len(sentences) == len(OVERLAYS)


def test_it_opens_on_tracks_with_their_outlines_ids_and_trails(any_view, server, paused, step_until, past):
    def walker(seq):
        before = {track["id"]: track["centre"] for track in server.call("GET", f"street/tracks?seq={seq - 8}").json()}
        for track in server.call("GET", "street/tracks").json():
            if track["area"] > 100 and math.dist(before.get(track["id"], track["centre"]), track["centre"]) > 8:
                return seq, track["id"], before[track["id"]]
        return None

    seq, number, (x, y) = step_until(walker, "a walker")
    viewer = any_view().wait_drawn("tracks", seq)
    with_trails = viewer.pixels()
    viewer.choose("Off")
    shown = viewer.pixels()
    height, width = shown.shape[:2]
    scale = width / paused["size"][0]

    trail = np.argwhere((with_trails != shown).any(-1))[:, ::-1] / scale
    assert np.hypot(*(trail - (x, y)).T).min() < 1.5  # From before the page was opened.
    instances = past(seq, "instances")["instances"]
    inside = np.pad(instances, 1)
    borders = (cv2.morphologyEx(inside.astype(np.float32), cv2.MORPH_GRADIENT, np.ones((5, 5))) > 0)[1:-1, 1:-1]
    outlined = (shown == (0x6F, 0xF0, 0xC8)).all(-1)
    assert outlined.sum() > 30
    assert cv2.resize(borders.astype(np.uint8), (width, height))[outlined].mean() > 0.95

    depth = cv2.distanceTransform((inside == number).astype(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    viewer.hover(viewer.spot(*np.unravel_index(depth.argmax(), depth.shape)[::-1], paused["size"]))
    assert readout(viewer)["Track"] == f"#{number}"


def test_features_have_the_colours_of_the_servers_pictures(any_view, server, paused):
    viewer = any_view(overlay="features", strength=100)
    for group, name in [("Main", "features"), ("1", "features.1")]:
        viewer.choose(group)
        spec, array = CATALOGUE[name], server.snapshot("street", name)[name]
        expected = colourise(spec, enlarged(array, paused["size"]))
        # Drawing large and shrinking again blurs a little, so allow a quarter of the picture's own variety.
        near = 0.25 * distance(expected, expected.mean((0, 1))) + 3
        viewer.wait(lambda e=expected, near=near: distance(viewer.pixels(paused["size"]), e) < near, name)

    colours, shown = legend_colours(viewer), viewer.pixels(paused["size"]).reshape(-1, 1, 3)
    apart = np.abs(shown - colours).max(-1)
    assert apart.min(0).max() < 25  # Each colour of the legend is in the picture,
    assert np.median(apart.min(1)) < 40  # and most of the picture is in the legend.

    viewer.select("Channel", "3")
    channel = cv2.resize(array[..., 3], paused["size"])
    red, _, blue = viewer.pixels(paused["size"]).transpose(2, 0, 1)
    clear = np.abs(channel) > 0.3 * np.abs(channel).max()
    assert np.mean((red > blue)[clear] == (channel > 0)[clear]) > 0.95


def test_flow_takes_its_colour_from_the_wheel_and_can_be_arrows(any_view, server, paused, step_until):
    def fast_pixels(_):
        flow = server.snapshot("street", "flow")["flow"]
        fast = cv2.erode((np.hypot(*flow.transpose(2, 0, 1)) > 0.5).astype(np.uint8), np.ones((3, 3))) > 0
        return fast.sum() > 10 and (flow, fast)

    flow, fast = step_until(fast_pixels, "motion")
    viewer = any_view(overlay="flow", flow_style="colour", flow_scale="0.5", strength=100).wait_drawn("flow")
    coloured = viewer.pixels(paused["size"])
    shading = 0.7 + 0.6 * lightness(server.snapshot("street", "frame")["frame"])
    expected = (shading * colourise(CATALOGUE["flow"], 100 * flow)).clip(0, 255)
    assert np.median(np.abs(coloured - expected)[fast]) < 12

    viewer.choose("Arrows")
    arrows = viewer.pixels()
    viewer.choose("Video")
    marked = np.abs(arrows - viewer.wait_drawn("video").pixels()).max(-1) > 30
    moving = cv2.dilate((np.abs(flow).max(-1) > 0.03).astype(np.uint8), np.ones((7, 7)))
    assert marked.any()
    assert cv2.resize(moving, marked.shape[::-1])[marked].mean() > 0.95


def test_heat_maps_show_the_field_of_the_frame_under_them(any_view, server, paused):
    viewer = any_view(strength=100)
    fields = server.snapshot("street", "frame,affordance,roles,parts,surprise,confidence")
    cases = [
        ("Affordance", None, fields["affordance"]),
        ("Surprise", None, fields["surprise"]),
        ("Confidence", None, 1 - fields["confidence"]),
        ("Added fields", None, fields["frame"][..., 0] / 255),
        ("Roles", ("Role", "3"), fields["roles"][..., 3]),
        ("Parts", ("Part", "0"), fields["parts"][..., 0]),
    ]
    for title, option, shares in cases:
        viewer.choose(title)
        if option:
            viewer.select(*option)
        viewer.wait_drawn(OVERLAYS[title], paused["seq"])
        assert distance(viewer.pixels(paused["size"]), heat_over(fields["frame"], shares)) < 6, title


def test_parts_and_roles_have_only_the_colours_of_their_legends(any_view, server, paused):
    viewer = any_view(strength=100)
    for title, name, tinted in [("Parts", "parts", np.s_[1:]), ("Roles", "roles", np.s_[:-1])]:
        viewer.choose(title)
        shown = viewer.wait_drawn(name, paused["seq"]).pixels(paused["size"])
        fields = server.snapshot("street", f"frame,{name}")
        shares = enlarged(fields[name], paused["size"])[..., tinted]
        rise = ((shares.max(-1, keepdims=True) - 0.1) / 0.4).clip(0, 1)
        cover = rise**2 * (3 - 2 * rise)
        expected = cover * legend_colours(viewer)[tinted][shares.argmax(-1)] + (1 - cover) * grey(fields["frame"])
        assert distance(shown, expected) < 6, title


def test_the_interaction_matrix_names_its_parts_and_picks_a_pair(any_view, server, paused):
    viewer = any_view(overlay="interaction", strength=100).wait_drawn("interaction")
    assert len(viewer.texts(".matrix button")) == (PARTS - 1) ** 2
    assert viewer.texts(".matrix th[scope=row]") == [f"on Part {part}" for part in range(1, PARTS)]
    assert not any("Background" in pair for pair in viewer.texts("#caption option"))

    viewer.press("Part 2 on Part 1")

    assert viewer.texts("#caption option:checked") == ["Part 2 on Part 1"]
    fields = server.snapshot("street", "frame,interaction")
    expected = heat_over(fields["frame"], fields["interaction"][..., 1 * PARTS + 2])
    assert distance(viewer.pixels(paused["size"]), expected) < 6


def test_a_forecast_is_shown_against_the_frame_that_it_foretold(any_view, server, paused, step):
    viewer = any_view(overlay="prediction", prediction_horizon=3, prediction_mode="ahead")
    foretold = viewer.wait_drawn("prediction", paused["seq"]).pixels()
    expected = server.snapshot("street", "prediction.3")["prediction.3"]
    assert distance(viewer.pixels(paused["size"]), expected) < 6

    viewer.choose("Wipe")
    step(viewer, 3)
    wiped = viewer.wait_drawn("prediction").pixels()
    viewer.drag(viewer.spot(48, 10, paused["size"]), viewer.spot(76, 10, paused["size"]))
    assert viewer.evaluate("() => document.querySelector('[data-key=Wipe]').value") == "80"
    viewer.choose("Error")
    viewer.wait_drawn("prediction")
    viewer.choose("Video")
    came = viewer.wait_drawn("video").pixels()

    height, width = came.shape[:2]
    left, right = np.s_[: height - 50, : width // 2 - 25], np.s_[: height - 50, width // 2 + 25 :]
    assert not np.array_equal(foretold[left], came[left])
    assert np.array_equal(wiped[left], foretold[left])
    assert np.array_equal(wiped[right], came[right])


def test_hovering_reads_the_pixel_and_shows_what_looks_alike(any_view, server, paused):
    viewer = any_view(overlay="flow").wait_drawn("flow", paused["seq"])
    fields = server.snapshot("street", "frame,flow,features")
    y, x = np.unravel_index(np.abs(fields["flow"]).sum(-1).argmax(), fields["flow"].shape[:2])

    viewer.hover(viewer.spot(x, y, paused["size"]))
    shown = readout(viewer)
    assert shown["x, y"] == f"{x}, {y}"
    assert np.allclose(np.array(shown["Right, down"].split(", "), float), fields["flow"][y, x], rtol=0.1, atol=0.3)

    viewer.choose("Look-alikes")
    viewer.wait_drawn("alike")
    cells = fields["features"]
    stride = CATALOGUE["features"].stride
    viewer.hover(viewer.spot(x, y, paused["size"]))
    likeness = cells @ cells[y // stride, x // stride]
    backdrop = cv2.resize(grey(fields["frame"]), cells.shape[1::-1], interpolation=cv2.INTER_AREA)
    glow = np.abs(viewer.pixels(cells.shape[1::-1]) - backdrop).sum(-1).ravel()[likeness.argsort(axis=None)]
    assert glow[-4:].mean() > glow[:40].mean() + 30


def test_the_grid_shows_every_field_of_one_frame(any_view, paused):
    viewer = any_view(view="grid")
    titles = viewer.wait(lambda: viewer.texts("#grid .tile b"), "the tiles")
    assert len(titles) == len(CATALOGUE) + 2  # Look-alikes, and the plugin's field.

    for title in titles:
        canvas = f'.tile[aria-label="{title}"] canvas'
        viewer.evaluate("(canvas) => document.querySelector(canvas).scrollIntoView({ block: 'nearest' })", canvas)
        viewer.wait(lambda canvas=canvas: viewer.data(canvas).get("overlay"), title)
        assert viewer.data(canvas)["seq"] == str(paused["seq"])

    viewer.press("Motion, group 2")
    viewer.wait_drawn("flow")
    assert "2" in viewer.texts("#caption label:has(:checked)")


def test_it_asks_only_for_what_it_shows(tab, server, paused, step):
    viewer = tab()
    asked = viewer.watch_subscriptions()

    def wait_asking(*names):
        wanted = [{"frame.packed", "gauges.json", *names}]
        viewer.wait(lambda: asked == wanted, f"a subscription to {wanted}")

    viewer.go(token=server.token)
    wait_asking("instances.packed", "tracks.json")
    viewer.choose("Motion")
    wait_asking("flow.packed")
    viewer.choose("3")
    wait_asking("flow.3.packed", "flow.packed")
    viewer.choose("Video")
    wait_asking()

    viewer.wait_drawn("video").button("Pause the view").click()
    viewer.wait(lambda: asked == [{"gauges.json"}], "a paused view to ask for no field")
    viewer.button("Go live").click()
    wait_asking()

    hide = """(hidden) => {
        Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
        document.dispatchEvent(new Event("visibilitychange"));
    }"""
    viewer.page.evaluate(hide, True)
    viewer.wait(lambda: not asked, "a hidden tab to hang up")
    viewer.page.evaluate(hide, False)
    wait_asking()
    step(viewer)
