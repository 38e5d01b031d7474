"""What the released version offered or left behind. Add to these, but never change or drop one."""

import json
import shutil
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import pytest
from support import child_env
from support.cli import cli_here
from support.handmade import HandMadeLog

import ipy_consolelog as cl
from ipy_consolelog._ui.cli.commands import make_group
from ipy_consolelog._ui.ipython.display import MIME_TYPE
from ipy_consolelog._ui.server import _ROUTES
from ipy_consolelog._ui.view import line_pages

RELEASED = Path(__file__).with_name("released")

CLUSTER = "--address --headers --verify"
FILTERS = "--failed --here --name --running --since"
FLAGS = {
    "submit": (
        f"--no-wait --name --submission-id --working-dir --slurm --slurm-option {CLUSTER} "
        "--runtime-env --runtime-env-json --metadata-json "
        "--entrypoint-num-cpus --entrypoint-num-gpus "
        "--entrypoint-memory --entrypoint-resources --entrypoint-label-selector command"
    ),
    "logs": (
        "source -f --follow -n --lines -t --timestamps --cell --since --until "
        f"--notebook {CLUSTER} --server"
    ),
    "list": f"{FILTERS} -n --json --address --headers --verify --server",
    "search": f"words {FILTERS} -C --context -l --json",
    "status": f"log_id --json --notebook {CLUSTER} --server",
    "wait": f"names --notebook {CLUSTER} --server",
    "notify": "run_id --notebook --test",
    "stop": f"job_ids --no-wait {CLUSTER} --server",
    "clean": "log_ids --older-than --failed --here --name --dry-run",
    "restore": "notebook --from -o --output --in-place",
    "export": "log_id -o --output --notebook",
    "run": "command",
    "enable": "",
    "disable": "",
    "doctor": "",
}


def test_every_command_has_its_flags():
    commands = make_group(in_shell=True).commands
    assert {
        name: " ".join(flag for parameter in command.params for flag in parameter.opts)
        for name, command in commands.items()
    } == FLAGS


def test_every_route_is_there():
    of_a_log = ["", "/lines", "/search", "/count", "/stop", "/download", "/follow"]
    assert {route.replace("([^/]+)", "ID") for route in _ROUTES if "/_" not in route} == {
        *("", "lab-plugin", "api/v1/version", "api/v1/logs"),
        *("api/v1/notebook/notes", "api/v1/notebook/review"),
        *(f"api/v1/logs/ID{route}" for route in [*of_a_log, "/cells", "/image"]),
    }


def test_both_status_shapes_keep_their_keys_order_and_times():
    made = HandMadeLog(runner="script", created=1_700_000_000.25)
    printed = json.loads(cli_here("status", "abc", "--json").stdout)
    assert " ".join(printed) == (
        "id type runner name status message exit_code created ended last_output host pid path size"
        " error incomplete notebook command cwd python git_commit rank progress activity job"
    )
    assert datetime.fromisoformat(printed["created"]).timestamp() == 1_700_000_000.25

    served, of_a_file = (
        line_pages.read(log, line_pages.Query())["log"] for log in (made.log, cl.open_log("a.out"))
    )
    assert list(of_a_file) == list(served)
    assert " ".join(served) == (
        "id type runner name path status finished message exit_code created ended last_output "
        "host pid kernel_id cell death live now error incomplete notebook "
        "command cwd python git_commit rank _stoppable _title _command_line _began _slurm_id "
        "_submitted_by _submitted_from _alias _state"
    )
    assert (served["created"], served["ended"], printed["ended"]) == (1_700_000_000.25, None, None)


def test_a_saved_live_view_has_the_type_that_the_plugin_draws():
    """browser/test_lab.py opens it."""
    (cell,) = json.loads((RELEASED / "live-view.ipynb").read_text())["cells"]
    assert list(cell["outputs"][0]["data"][MIME_TYPE]) == ["id", "path"]


@pytest.mark.slow
def test_the_startup_file_in_a_profile_still_loads_us_and_disable_removes_it():
    startup = Path.home() / ".ipython/profile_default/startup/00-ipy-consolelog.py"
    startup.parent.mkdir(parents=True)
    shutil.copy(RELEASED / "startup.txt", startup)
    # The package's own startup file would load us too, and hide a fault in this one.
    code = (
        "import IPython.core.shellapp as app; app.ENV_CONFIG_DIRS = app.SYSTEM_CONFIG_DIRS = [];"
        "import IPython; IPython.start_ipython(['-c', '%consolelog'])"
    )

    def magic_says():
        env = child_env(IPY_CONSOLELOG_TO_FILE="1")
        done = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True)
        return done.stdout + done.stderr

    assert "Recording to" in magic_says()
    assert cli_here("disable").returncode == 0
    assert not startup.exists()
    assert "not found" in magic_says()
