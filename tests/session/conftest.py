import contextlib

import pytest
from support.hosts import HOSTS, ON


@pytest.fixture(params=HOSTS)
def host_name(request):
    return request.param


@pytest.fixture
def start_host(host_name):
    """Starts this test's kind of host. Keywords are environment variables."""
    with contextlib.ExitStack() as started:
        yield lambda **env: started.enter_context(HOSTS[host_name](**env))


@pytest.fixture
def host(start_host):
    """A host that is being recorded."""
    return start_host(**ON)
