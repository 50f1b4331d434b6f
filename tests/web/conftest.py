"""One server and one browser of each make serve all of the viewer's tests. Any console error fails its test."""

import time
from contextlib import ExitStack, closing

import cv2
import pytest
import safetensors.numpy

from ownflow.app.events.messages import Stills
from ownflow.app.events.storage.pictures import Pictures
from ownflow.app.events.storage.schema import connect_to_write
from ownflow.app.events.storage.writer import Writer
from tests.rigs.browser import REMOTE_NAME, Viewer, chromium
from tests.rigs.firefox import FirefoxTab, firefox
from tests.rigs.footage import LAP, street
from tests.rigs.scripted import crossing, detection, scenery
from tests.rigs.server import serve, without_click_model

PLUGIN = """
from ownflow.agent import add_field

@add_field("redness", "heat")
def redness(fields):
    "How red each pixel is."
    return fields["frame"][..., 0].astype("float32") / 255
"""


def store_events(folder, clip):
    """52 past events of a camera called "porch". The newest two have pictures."""
    folder.mkdir(parents=True)
    jpeg, start = cv2.imencode(".jpg", scenery())[1].tobytes(), time.time() - 3600
    with closing(connect_to_write(folder / "events.sqlite")) as db:
        writer = Writer(db, Pictures(folder / "pictures"))
        with db:
            for second in range(50):
                writer.insert("porch", crossing(start + second))
        for kind, more in [("left", {"since": start}), ("seen", {"label": "<b>cat"})]:
            number = writer.start("porch", detection(kind, start + 60, end=start + 70, **more), Stills(jpeg, jpeg))
            writer.add_clip(number, clip.read_bytes())


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    settings = {"token": "full+token", "view_token": "view-token", "allowed_hosts": REMOTE_NAME}
    folder = tmp_path_factory.mktemp("viewer")
    footage = street(folder)
    store_events(folder / "state" / "events", footage.with_name("lap.mp4"))
    (folder / "plugin.py").write_text(PLUGIN)
    settings["models"] = without_click_model(folder)  # It would take seconds for each click.
    with serve(folder, f"street={footage}", "--plugin", folder / "plugin.py", **settings) as server:
        server.wait_running("street")
        server.call("POST", "street/outline", json={"x": 9, "y": 9})
        server.wait_for("street", lambda status: status["notices"], "word of the missing click model")
        yield server


@pytest.fixture(scope="package")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="package")
def second_browser():
    with firefox() as browser:
        yield browser


@pytest.fixture
def tab(browser, server):
    """Opens a tab with nothing loaded yet."""
    tabs = []
    with ExitStack() as stack:

        def open_tab(url=None, **options):
            viewer = Viewer(browser, url or server.url, reduced_motion="reduce", **options)
            tabs.append(stack.enter_context(viewer))
            return tabs[-1]

        yield open_tab
    assert [error for opened in tabs for error in opened.errors] == []


@pytest.fixture
def live(server):
    """The stream runs, frozen, since learning would take most of the tests' time."""
    server.change("street", paused=False, learning=False)
    return server.wait_running("street", frames=1)


@pytest.fixture
def learning(server, live):
    server.change("street", learning=True)
    return server.wait_for("street", lambda status: status["steps"] > live["steps"] + 1)


@pytest.fixture
def paused(server):
    """The stream stands still, so that a test can compare the page with the server's own numbers."""
    server.change("street", paused=True, learning=False)
    while (status := server.call("POST", "street/step").json())["seq"] < status["held"][-1][0] + 12:
        pass  # So that there are frames to go back to.
    return status


@pytest.fixture
def step_until(server, paused):
    """Takes frames until `condition(seq)` is true, and returns its value. However busy the machine, none is dropped."""

    def take(condition, what):
        for _ in range(2 * LAP):
            if found := condition(server.call("POST", "street/step").json()["seq"]):
                return found
        pytest.fail(f"two laps went by without {what}")

    return take


@pytest.fixture
def past(server):
    """Reads these fields of an earlier frame of the stream."""

    def read(seq, fields):
        answer = server.call("GET", "street/snapshot", params={"seq": seq, "fields": fields})
        return safetensors.numpy.load(answer.content)

    return read


@pytest.fixture
def taught(server):
    """Reads what the server has been taught, and takes it all back afterwards."""

    def read():
        return server.call("GET", "street/labels").json()

    yield read
    while read()["undoable"]:
        server.call("POST", "street/labels/undo")


def prepared(viewer, server):
    viewer.go(token=server.token).press("Close this notice")
    viewer.leave()
    return viewer


@pytest.fixture(scope="package")
def chromium_tab(browser, server):
    with Viewer(browser, server.url, reduced_motion="reduce") as viewer:
        yield prepared(viewer, server)


@pytest.fixture(scope="module")
def firefox_tab(second_browser, server):
    with FirefoxTab(second_browser, server.url) as viewer:
        yield prepared(viewer, server)


def lend(viewer):
    yield viewer.go
    viewer.leave()
    errors, viewer.errors[:] = list(viewer.errors), []
    assert errors == []


@pytest.fixture
def view(chromium_tab):
    """Turns the tab that is open and signed in to this view."""
    yield from lend(chromium_tab)


@pytest.fixture(params=["chromium", "firefox"])
def any_view(request):
    """Like `view`, in each browser. The test may use only what `Tab` has."""
    yield from lend(request.getfixturevalue(f"{request.param}_tab"))


@pytest.fixture
def step(server):
    """Takes frames on the paused stream, each of which the viewer must show, and returns the last seq."""

    def take(viewer, frames=1):
        for _ in range(frames):
            seq = server.call("POST", "street/step").json()["seq"]
            viewer.wait(lambda seq=seq: viewer.seq() == seq, f"frame {seq}")
        return seq

    return take


@pytest.fixture
def refusals():
    """Chromium logs each refused request as an error. This takes the expected ones off a tab's record."""

    def expect_refusals(viewer, text):
        viewer.wait(lambda: any(text in error for error in viewer.errors), f"a refusal with {text}")
        viewer.errors[:] = [error for error in viewer.errors if text not in error]

    return expect_refusals


@pytest.fixture
def edit_status(server):
    """Has a tab read the stream's status with these changes, for states that take long to bring about."""

    def edit(viewer, **changes):
        answers = []

        def answer(route):
            answers.append(route.fulfill(json=[server.status("street") | changes]))

        viewer.page.route("**/api/v1/streams", answer)
        viewer.wait(lambda: len(answers) > 1, "the page to read the status")

    return edit
