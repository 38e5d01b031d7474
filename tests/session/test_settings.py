"""Each way to give a setting, and what a bad one does."""

from pathlib import Path

import pytest
from support.hosts import ON, in_hosts, run_script
from support.kernel import Kernel
from support.logs import log_files, texts

BAD = [
    ("max_bytes", "lots", "a size such as"),
    ("max_bytes", "-5", "at least 4 KB"),
    ("max_parts", "1", "from 2 up"),
    ("capture_fd", "sometimes", "auto, true or false"),
    ("record_input", "2", "true, yes or on"),
]


@pytest.mark.parametrize(("name", "value", "allowed"), BAD)
def test_a_bad_variable_or_keyword_is_one_message_and_recording_goes_on(name, value, allowed):
    variable = f"IPY_CONSOLELOG_{name.upper()}"
    for label, result in (
        (variable, run_script("print('on')", **{variable: value}, **ON)),
        (name, run_script(f"ipy_consolelog.start({name}={value!r})\nprint('on')")),
    ):
        (message,) = result.stderr.splitlines()
        assert f"{label} cannot be {value!r}" in message
        assert allowed in message
    assert texts() == ["on", "on"]


def test_an_unknown_keyword_lists_the_settings():
    result = run_script("ipy_consolelog.start(folder='x')\nprint('on')")
    assert "no setting 'folder'. The settings are capture_fd, color, directory," in result.stderr
    assert texts() == ["on"]


def test_a_kernel_shows_a_bad_setting_once_in_its_first_cell():
    with Kernel("--ConsoleLog.max_parts=many", "--IPKernelApp.exec_lines=pass", **ON) as kernel:
        (message,) = kernel.run("pass").stderr.splitlines()
        assert "max_parts cannot be 'many'" in message
        assert kernel.run("%load_ext ipy_consolelog").stderr == ""
        (message,) = kernel.run("%config ConsoleLog.color = 'red'").stderr.splitlines()
        assert "color cannot be 'red'" in message


def test_a_keyword_beats_a_variable_which_beats_the_config():
    with Kernel("--ConsoleLog.directory=config", **ON) as kernel:
        kernel.run("print(1)")
    with Kernel(
        "--ConsoleLog.directory=config", IPY_CONSOLELOG_DIRECTORY="variable", **ON
    ) as kernel:
        kernel.run("print(2)")
        kernel.run("import ipy_consolelog; ipy_consolelog.start(directory='keyword'); print(3)")
    logged = [texts(folder=folder) for folder in ("config", "variable", "keyword")]
    assert logged == [["1"], ["2"], ["3"]]


def test_config_changes_a_running_recording():
    with Kernel() as kernel:
        kernel.run("%config ConsoleLog.enabled = True")
        kernel.run("%config ConsoleLog.color = True")
        kernel.run("%config ConsoleLog.max_bytes = '4 KB'")
        kernel.run("%config ConsoleLog.mask_secrets = False")
        kernel.run(r"print('\x1b[1mbold\n\x1b[0m' + 'hf_' + 'a' * 34 + '\n' * 100)")
    assert texts()[:2] == ["\x1b[1mbold\x1b[0m", "hf_" + "a" * 34]
    assert len(log_files()) > 1


@in_hosts("kernel", "script-pty")
def test_an_unwritable_folder_is_one_warning_and_the_log_goes_elsewhere(start_host, state_home):
    host = start_host(IPY_CONSOLELOG_DIRECTORY="/proc/nowhere", **ON)
    host.run("print('goes on'.upper(), flush=True)")
    host.exit()
    assert host.shown.count("cannot write to /proc/nowhere") == 1
    assert "GOES ON" in texts(folder=state_home / "logs")


def test_an_unwritable_state_folder_does_not_stop_the_log():
    result = run_script("print('logged')", IPY_CONSOLELOG_HOME="/proc/nowhere", **ON)
    assert (result.stderr, texts()) == ("", ["logged"])


def test_with_nowhere_to_write_the_program_runs_unrecorded():
    nowhere = dict.fromkeys(("IPY_CONSOLELOG_HOME", "IPY_CONSOLELOG_DIRECTORY"), "/proc/nowhere")
    result = run_script("print(ipy_consolelog.current())", **nowhere, **ON)
    assert (result.returncode, result.stdout) == (0, "None\n")
    (warning,) = result.stderr.splitlines()
    assert "not recording: cannot write to /proc/nowhere" in warning


def test_a_recorder_that_cannot_start_is_one_warning():
    code = "import sys\nsys.executable = '/bin/false'\nimport ipy_consolelog.auto\nprint('goes on')"
    result = run_script(code, auto=False, **ON)
    assert (result.returncode, result.stdout) == (0, "goes on\n")
    (warning,) = result.stderr.splitlines()
    assert "could not be run with /bin/false" in warning


def test_the_log_stays_in_the_folder_where_the_session_began():
    Path("elsewhere").mkdir()
    run_script("import os\nos.chdir('elsewhere')\nprint('moved')", **ON)
    assert texts() == ["moved"]
