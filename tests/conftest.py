import contextlib
import os
import signal
import sys

import psutil
import pytest
from hypothesis import settings
from support import WINDOWS, processes_using, wait_until
from support.platforms import linux_only
from support.releases import RELEASED_COMMITS, unpack_release

from ipy_consolelog._os.system import IS_LINUX

AMBIENT_SETTINGS = (
    "IPY_CONSOLELOG_", "RAY_DRIVER_", "XDG_", "JUPYTER_", "IPYTHON", "SLURM_", "SBATCH_"
)  # fmt: skip

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")

# `nohup` and a shell's `&` leave these ignored, which every program under test would inherit.
for number in () if WINDOWS else (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)


def pytest_collection_modifyitems(items):
    if not IS_LINUX:
        reasons = linux_only()
        for item in items:
            if reason := reasons.get(item.nodeid) or reasons.get(item.nodeid.partition("[")[0]):
                item.add_marker(pytest.mark.skip(reason=f"Linux only: {reason}"))


@pytest.fixture(autouse=True)
def state_home(tmp_path_factory, tmp_path, monkeypatch):
    """Give each test its own home, state folder and working folder, and end what it started."""
    home = tmp_path_factory.mktemp("home")
    state = home / "state"
    for name in list(os.environ):
        if name.startswith(AMBIENT_SETTINGS):
            monkeypatch.delenv(name)
    # With no configuration, Slurm's commands would look for a controller through DNS.
    monkeypatch.setenv("SLURM_CONF", os.devnull)
    monkeypatch.setenv("USERPROFILE" if WINDOWS else "HOME", str(home))
    monkeypatch.setenv("MPLCONFIGDIR", str(home.parent / "fonts"))  # Finding them takes seconds.
    monkeypatch.setenv("IPY_CONSOLELOG_HOME", str(state))
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)
    yield state

    def all_ended():
        left = processes_using(state)
        for process in left:
            with contextlib.suppress(psutil.Error):
                process.kill()
        return not left

    wait_until(all_ended)


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    """A folder that holds the oldest release, for a child's PYTHONPATH. It needs Python 3.11."""
    return unpack_release(RELEASED_COMMITS[0], tmp_path_factory.mktemp("released"))
