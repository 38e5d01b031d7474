"""A job's log obeys the settings that a session's does, apart from its folder and colour."""

import pytest
from support.kernel import Kernel

import ipy_consolelog as cl

SECRET = "correct-horse-battery"
COMMAND = r"printf '\033[31m%s\n' $MY_TOKEN; seq 1000"


@pytest.mark.slow
def test_config_beats_a_variable_which_counts_even_if_set_after_loading(tmp_path, state_home):
    def run_job(name):
        kernel.run(f"cl.submit({COMMAND!r}, submission_id={name!r}).wait();")
        log = cl.open_log(name)
        assert log.path.parent == state_home / "jobs" / name
        assert "\x1b[31m" in log.path.read_text()
        return log.read().split()[0], len(list(log.path.parent.glob("*.log"))) > 1

    with Kernel(MY_TOKEN=SECRET, IPY_CONSOLELOG_TO_FILE="1") as kernel:
        kernel.run("%load_ext ipy_consolelog\nimport ipy_consolelog as cl")
        kernel.run(f"%config ConsoleLog.directory = {str(tmp_path)!r}")
        kernel.run("%config ConsoleLog.color = False")
        assert run_job("usual") == ("***", False)
        kernel.run("%env IPY_CONSOLELOG_MAX_BYTES=10 KB\n%env IPY_CONSOLELOG_MASK_SECRETS=off")
        assert run_job("variables") == (SECRET, True)
        kernel.run("%config ConsoleLog.max_bytes = '1 MB'\n%config ConsoleLog.mask_secrets = True")
        assert run_job("config") == ("***", False)
        kernel.run("import os; del os.environ['IPY_CONSOLELOG_MAX_BYTES']")
        kernel.run("del os.environ['IPY_CONSOLELOG_MASK_SECRETS']")
        kernel.run("%config ConsoleLog.max_bytes = 10000\n%config ConsoleLog.mask_secrets = False")
        assert run_job("config-alone") == (SECRET, True)
