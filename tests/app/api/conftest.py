from contextlib import ExitStack

import pytest

from tests.rigs.cluster import RayCluster
from tests.rigs.server import serve, without_click_model


@pytest.fixture(scope="package", params=["process", "ray"])
def shared_server(request, tmp_path_factory):
    with ExitStack() as stack:
        folder = tmp_path_factory.mktemp("api")
        settings = {"models": without_click_model(folder)}
        if request.param == "ray":
            cluster = stack.enter_context(RayCluster(cpus=[0, 3]))
            settings |= {"ray": cluster.address, "env": cluster.env}
        server = stack.enter_context(serve(folder, "demo", "eye=browser", **settings))
        server.wait_running("demo", frames=12, timeout=180)
        yield server
        assert "Traceback" not in server.output()


@pytest.fixture
def server(shared_server):
    """The stream `demo` runs, frozen to spare the cores. `eye` waits for a browser."""
    shared_server.change("demo", paused=False, learning=False)
    yield shared_server
    shared_server.change("demo", paused=True)


@pytest.fixture
def paused(shared_server):
    shared_server.change("demo", paused=True, learning=True)
    return shared_server
