import os
import sys

import pytest
from jobs.ray.proxy import FaultyProxy
from jobs.ray.ray_cluster import running_cluster
from jobs.slurm.slurm_cluster import running_slurm


@pytest.fixture(autouse=True)
def no_ambient_cluster(monkeypatch):
    """The developer's own cluster, token and proxy must play no part."""
    for name in list(os.environ):
        ray_access = ("RAY_AUTH_", "RAY_ADDRESS", "RAY_API_", "RAY_JOB_")
        if name.startswith(ray_access) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def shared_cluster():
    with running_cluster(sys.executable) as cluster:
        yield cluster


@pytest.fixture
def cluster(shared_cluster, no_ambient_cluster, monkeypatch, state_home):
    """A real cluster, whose token is in the environment."""
    (state_home.parent / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    for name, value in shared_cluster.env.items():
        if name != "HOME":
            monkeypatch.setenv(name, value)
    return shared_cluster


@pytest.fixture
def proxy(cluster):
    with FaultyProxy(cluster.port) as proxy:
        yield proxy


@pytest.fixture(scope="session")
def shared_slurm():
    with running_slurm() as slurm:
        yield slurm


@pytest.fixture
def slurm(shared_slurm, monkeypatch):
    """A real Slurm, which the environment names."""
    monkeypatch.setenv("SLURM_CONF", shared_slurm.env["SLURM_CONF"])
    yield shared_slurm
    shared_slurm.run("scancel", "--me")
