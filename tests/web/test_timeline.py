import re

import av
import cv2
import numpy as np
import safetensors.numpy
from playwright.sync_api import expect

from ownflow.agent.catalogue import CATALOGUE


def test_scrubbing_brings_back_a_frame_with_its_own_overlay(view, paused, step):
    viewer = view(overlay="features").wait_drawn("features", paused["seq"])
    first = viewer.pixels()
    last = step(viewer, 4)
    assert not np.array_equal(viewer.pixels(), first)
    bars = viewer.page.locator(".track path").all()
    viewer.wait(lambda: sum(path.get_attribute("d").count("M") for path in bars) == 5, "a bar for each frame")

    viewer.page.get_by_role("slider", name="Frame").fill("-4")
    assert np.array_equal(viewer.wait_drawn("features", paused["seq"]).pixels(), first)

    viewer.choose("Parts")
    expect(viewer.page.locator(".hint")).to_contain_text("Parts was not received for this frame")
    viewer.wait_drawn("", paused["seq"])

    viewer.button("One frame on").click()
    viewer.wait_drawn("", paused["seq"] + 1)
    viewer.button("Go live").click()
    viewer.wait_drawn("parts", last)
    viewer.button("One frame on").click()
    viewer.wait_drawn("parts", last + 1)


def test_pausing_the_view_leaves_the_learner_running(view, server, live):
    viewer = view()
    viewer.wait_frames(6)
    viewer.page.keyboard.press("Space")
    expect(viewer.button("Play")).to_be_visible()
    held = viewer.seq()

    server.wait_running("demo", frames=5)
    assert viewer.seq() == held
    viewer.page.keyboard.press("ArrowLeft")
    viewer.wait(lambda: viewer.seq() < held, "a step back")
    viewer.page.keyboard.press("l")
    viewer.wait(lambda: viewer.seq() > held + 5, "the present")


def test_curves_and_rates_follow_the_learner(view, server, learning):
    viewer = view()
    page = viewer.page
    for line in page.locator("#learning .chart :is(.ours, .baseline)").all():
        expect(line).to_have_attribute("d", re.compile("L.*L"))
    for unit in ("camera fps", "learner fps", "drawn fps"):
        expect(page.locator(".rates div", has_text=unit)).to_have_text(re.compile("[1-9]"))
    for unit in ("ms latency", "dropped", "Mbit/s"):
        expect(page.locator(".rates div", has_text=unit)).to_have_text(re.compile(r"^\d"))

    server.change("demo", paused=True)
    status = server.call("POST", "demo/step").json()
    expect(page.locator("#learning header")).to_contain_text(f"{status['steps']:,} frames learned")
    expect(page.locator(".keys")).to_contain_text(f"Copying {status['health']['copy_psnr']:.1f} dB")
    page.get_by_text("Every number").click()
    for name in status["health"] | status["losses"]:
        expect(page.locator("#learning dt").get_by_text(name, exact=True)).to_be_visible()


def test_a_picture_and_the_exact_arrays_can_be_saved(view, server, paused):
    viewer = view().wait_drawn("flow", paused["seq"])

    def save(choice):
        viewer.button("Save").click()
        return viewer.download(viewer.page.get_by_role("button", name=re.compile(f"^{choice}")).click)

    picture = save("Picture")
    assert picture.suggested_filename == f"demo-flow-{paused['seq']}.png"
    assert np.array_equal(cv2.imread(str(picture.path()), cv2.IMREAD_COLOR_RGB), viewer.pixels())

    arrays = safetensors.numpy.load_file(save("Arrays").path())
    assert np.array_equal(arrays["flow"], server.snapshot("demo", "flow")["flow"])
    assert "features" not in arrays
    assert CATALOGUE.keys() <= safetensors.numpy.load_file(save("Every array").path()).keys()


def test_a_clip_can_be_recorded(view, live):
    viewer = view().wait_drawn("flow")
    viewer.page.keyboard.press("r")
    for _ in range(12):
        viewer.wait_frames(1)

    clip = viewer.download(viewer.button("Stop recording").click)

    with av.open(clip.path()) as container:
        frames = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    assert frames[0].std() > 3
    assert not np.array_equal(frames[0], frames[-1])
