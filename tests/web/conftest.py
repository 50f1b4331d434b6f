"""One server and one browser serve all of the viewer's tests. Any console error fails its test."""

from contextlib import ExitStack

import pytest

from tests.rigs.browser import REMOTE_NAME, Viewer, chromium
from tests.rigs.server import serve


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    settings = {"token": "full-token", "view_token": "view-token", "allowed_hosts": REMOTE_NAME}
    with serve(tmp_path_factory.mktemp("viewer"), "demo", **settings) as server:
        server.wait_running("demo")
        yield server


@pytest.fixture(scope="package")
def browser():
    with chromium() as browser:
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
    """The demo runs, frozen, since learning would take most of the tests' time."""
    server.change("demo", paused=False, learning=False)
    return server.wait_running("demo", frames=1)


@pytest.fixture
def learning(server, live):
    server.change("demo", learning=True)
    return server.wait_for("demo", lambda status: status["steps"] > live["steps"] + 1)


@pytest.fixture
def paused(server):
    """The demo stands still, so that a test can compare the page with the server's own numbers."""
    server.change("demo", paused=True, learning=False)
    return server.call("POST", "demo/step").json()


@pytest.fixture
def view(tab, server):
    """Opens the viewer, signed in, with this view in its address."""
    return lambda **address: tab().go(token=server.token, **address)


@pytest.fixture
def step(server):
    """Takes frames on the paused demo, each of which the viewer must show, and returns the last seq."""

    def take(viewer, frames=1):
        for _ in range(frames):
            seq = server.call("POST", "demo/step").json()["seq"]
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
