import contextlib
import sys

import pytest
from support.jupyter import SLOW_IMPORT, Server

sys.modules.setdefault(SLOW_IMPORT, None)


@pytest.fixture(scope="session")
def servers(tmp_path_factory):
    """Gives the server with these options, which is started only once."""
    started = {}
    with contextlib.ExitStack() as stack:

        def get(**options):
            key = frozenset(options.items())
            if key not in started:
                folder = tmp_path_factory.mktemp("server")
                started[key] = stack.enter_context(Server(folder, **options))
            return started[key]

        yield get


@pytest.fixture(scope="module")
def shared_server(servers):
    """A module overrides this to test another kind of server."""
    return servers(app="jupyter_server")


@pytest.fixture
def server(shared_server, state_home, monkeypatch):
    """The test shares the server's state folder, and leaves no kernel or job."""
    monkeypatch.setenv("IPY_CONSOLELOG_HOME", str(shared_server.state))
    yield shared_server
    shared_server.reset()
