import os
import sys

import pytest
from support.kernel import Kernel

_ENTER = """
import os, ipy_consolelog as cl
os.chdir({folder!r})
os.environ["IPY_CONSOLELOG_HOME"] = {state!r}
"""
_LEAVE = """
import sys
if widgets := sys.modules.get("ipywidgets"):
    widgets.Widget.close_all()
%consolelog off
%reset -f
"""


@pytest.fixture(scope="module")
def shared_kernel(tmp_path_factory):
    home = tmp_path_factory.mktemp("kernel")
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("IPY_CONSOLELOG_", "RAY_DRIVER_", "XDG_", "JUPYTER_", "IPYTHON")):
                patch.delenv(name)
        patch.setenv("HOME", str(home))
        patch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
        patch.chdir(home)
        kernel = Kernel(JPY_CONSOLELOG_PAGE="/user/a/consolelog")
    with kernel:
        kernel.run("%load_ext ipy_consolelog")
        yield kernel


@pytest.fixture
def kernel(shared_kernel, state_home, tmp_path):
    """The module's kernel, moved to this test's folders and with `cl` imported."""
    shared_kernel.run(_ENTER.format(folder=str(tmp_path), state=str(state_home)))
    shared_kernel.everything.messages.clear()
    yield shared_kernel
    shared_kernel.run(_LEAVE)
