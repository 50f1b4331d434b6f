import pytest

from tests.rigs.server import serve, without_click_model


@pytest.fixture(scope="package")
def shared_server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("api")
    settings = {"models": without_click_model(folder), "max_streams": 3, "max_clients": 22, "rest": False}
    with serve(folder, "demo", "eye=browser", **settings) as server:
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
