"""A kernel that lacks the package notifies through the recorder that its server feeds."""

import pytest
from jobs.helpers import files_holding
from support.jupyter import Server
from support.notebooks import code, write_notebook
from support.notifications import TOPIC, Receiver
from support.other_kernels import BARE_PYTHON, IPYKERNEL, register, switch_on
from support.scripted_page import ScriptedPage

pytestmark = [pytest.mark.slow, pytest.mark.long]


def test_it_uses_the_urls_in_its_own_environment(tmp_path):
    with Receiver() as receiver, Server(tmp_path, "jupyter_server") as server:
        env = {"IPY_CONSOLELOG_NOTIFY": receiver.url, "IPY_CONSOLELOG_NOTIFY_AFTER": "0"}
        register(server.home, "bare", BARE_PYTHON, *IPYKERNEL, **env)
        switch_on(server)
        sources = ("import os; print(os.environ['IPY_CONSOLELOG_NOTIFY'])", "1 / 0", "os.abort()")
        cells = [code(each, f"c{n}") for n, each in enumerate(sources)]
        write_notebook(*cells, path=server.root / "nb.ipynb")
        page = ScriptedPage(server, "nb.ipynb", kernel="bare")
        page.run("c0", "c1")
        assert "s: ZeroDivisionError. Session " in receiver.wait_for(1)["message"]
        page.run("c2")
        receiver.wait_for(2)
        page.disconnect()
        assert receiver.titles == ["nb.ipynb failed", "nb.ipynb died"]
        (log,) = server.root.glob("console_*.log")
        assert TOPIC not in log.read_text()
        assert files_holding(TOPIC, server.state) == []
