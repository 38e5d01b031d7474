import pytest
from support.jupyter import Server


@pytest.fixture(scope="module")
def server_options():
    return {"app": "jupyter_server"}


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory, server_options):
    with Server(tmp_path_factory.mktemp("server"), **server_options) as server:
        yield server


@pytest.fixture
def server(shared_server, state_home, monkeypatch):
    """The module's server. The test shares its state folder, and leaves no kernel or job."""
    monkeypatch.setenv("IPY_CONSOLELOG_HOME", str(shared_server.state))
    yield shared_server
    shared_server.reset()
