"""When a session is recorded unasked: the switch, and each kind of redirection."""

import json
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from support import child_env, processes_using, wait_until
from support.hosts import OFF, ON, in_hosts, run_script
from support.kernel import Kernel
from support.logs import log_files, markers, texts, wait_for_line, wait_for_marker
from support.terminal import Terminal

OURS, RAYS = "IPY_CONSOLELOG_TO_FILE", "RAY_DRIVER_CONSOLE_LOG_TO_FILE"
REPORT = """
import ipy_consolelog.auto, pathlib
print("printed")
pathlib.Path("recorded").write_text(str(ipy_consolelog.current() is not None))
"""


def was_recorded():
    recorded = Path("recorded").read_text() == "True"
    assert recorded or not log_files()
    return recorded


@pytest.mark.parametrize(
    ("env", "expected"),
    [
        *(({OURS: value}, True) for value in ("1", "true", " YES ", "On")),
        *(({OURS: value}, False) for value in ("0", "False", "no", " off", "")),
        ({}, False),
        ({RAYS: "1"}, True),
        ({RAYS: "1", OURS: "0"}, False),
        ({RAYS: "0", OURS: "1"}, True),
        ({**ON, "IPY_CONSOLELOG_JOB": "abc"}, False),
        ({**ON, "RAY_JOB_CONFIG_JSON_ENV_VAR": "{}"}, False),
    ],
    ids=str,
)
def test_the_switch(env, expected):
    result = run_script(REPORT, **env)
    assert (result.stdout, result.stderr) == ("printed\n", "")
    assert was_recorded() == expected
    assert texts() == ["printed"] * expected


def test_an_unknown_switch_value_is_off_with_one_warning():
    result = run_script(REPORT, **{OURS: "maybe"})
    assert not was_recorded()
    assert result.stderr == (
        f"ipy_consolelog: {OURS} cannot be 'maybe', so recording is off. "
        "Use 1, true, yes or on; or 0, false, no or off.\n"
    )


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
@pytest.mark.parametrize("target", ["kept.txt", "/dev/null"])
def test_a_script_redirected_to_a_file_is_recorded_only_on_request(stream, target):
    with open(target, "w") as file:
        run_script(REPORT, **{stream: file}, **ON)
        assert not was_recorded()
        run_script("ipy_consolelog.start()\nprint('asked')", **{stream: file}, **OFF)
    assert texts() == ["asked"]


def test_a_socket_is_recorded_by_the_dual_writer_alone():
    ours, theirs = socket.socketpair()
    with ours, theirs:
        run_script(REPORT, stdout=theirs, **ON)
        assert ours.recv(100) == b"printed\n"
    wait_for_line("printed")
    assert "capture=streams reason=socket" in markers("start")[0]


@pytest.mark.parametrize("replacement", ["io.StringIO()", "Tee()", "None"])
def test_a_replaced_stream_is_recorded_only_on_request(replacement):
    setup = f"""
import io, sys
class Tee:
    write, flush = sys.stdout.write, sys.stdout.flush
sys.stdout = {replacement}
"""
    result = run_script(setup + REPORT, auto=False, **ON)
    assert (result.returncode, result.stderr) == (0, "")
    assert not was_recorded()
    asked = "import ipy_consolelog\nwith ipy_consolelog.capture():\n    print('asked')"
    result = run_script(setup + asked, auto=False, **ON)
    assert (result.returncode, result.stderr) == (0, "")
    assert texts() == ([] if replacement == "None" else ["asked"])


def test_a_kernel_is_recorded_when_its_server_runs_under_nohup():
    Path("server.py").write_text("""
from jupyter_client.manager import start_new_kernel
manager, client = start_new_kernel()
client.execute_interactive("print('in the notebook')", output_hook=lambda message: None)
client.stop_channels()
manager.shutdown_kernel()
""")
    command = f"nohup {sys.executable} server.py > server.out 2>&1"
    subprocess.run(command, shell=True, env=child_env(**ON), check=True)
    assert texts() == ["in the notebook"]


@in_hosts("kernel", "script-pty", "script-pipe")
def test_a_child_that_writes_to_its_parents_recorder_makes_no_second_log(host):
    Path("child.py").write_text("import ipy_consolelog.auto\nprint('from the child')")
    host.run("import subprocess, sys; _ = subprocess.run([sys.executable, 'child.py'])")
    wait_for_line("from the child")
    assert len(log_files()) == 1
    assert texts().count("from the child") == 1


@in_hosts("ipython")
def test_a_child_on_a_terminal_of_its_own_gets_a_log_of_its_own(host):
    Path("child.py").write_text("import ipy_consolelog.auto\nprint('in the new pane')")
    host.run("import pexpect, sys; _ = pexpect.run(f'{sys.executable} child.py')")
    wait_for_line("in the new pane")
    assert len(log_files()) == 2


def test_a_containers_main_process_keeps_its_descriptors():
    Path("main.py").write_text(
        "import ipy_consolelog.auto, os\nos.system('echo unseen')\nprint('printed')"
    )
    container = ["unshare", "--user", "--map-root-user", "--pid", "--fork", "--mount-proc"]
    with Terminal(*container, sys.executable, "main.py", **ON) as terminal:
        assert terminal.finish() == 0
    assert terminal.lines == ["unseen", "printed"]
    assert texts() == ["printed"]
    assert 'capture=streams reason="main process of a container"' in markers("start")[0]


@in_hosts("kernel", "ipython")
def test_while_off_the_extension_is_loaded_and_does_nothing(start_host, host_name, state_home):
    def survey(host):
        # Python counts the threads: the prompt has just joined one, which /proc may still list.
        host.run("""
            __import__("pathlib").Path("survey").write_text(__import__("json").dumps({
                "names": sorted(globals()),
                "threads": len(__import__("sys")._current_frames()),
                "streams": [type(__import__("sys").stdout).__name__],
                "hooks": [len(each) for each in get_ipython().events.callbacks.values()],
                "faulthandler": __import__("faulthandler").is_enabled(),
                "imported": any("._session.capture" in each for each in __import__("sys").modules),
                "magic": get_ipython().find_magic("consolelog") is not None,
            }));
        """)
        return json.loads(Path("survey").read_text())

    host = start_host()
    loaded = survey(host)
    assert [process.pid for process in processes_using(state_home)] == [host.pid]
    assert "consolelog" not in host.shown.replace('"consolelog"', "")
    Path("absent").mkdir()
    Path("absent/ipy_consolelog.py").write_text("raise ModuleNotFoundError")
    absent = survey(start_host(PYTHONPATH=str(Path("absent").absolute())))
    assert (loaded.pop("magic"), absent.pop("magic")) == (True, False)
    assert loaded == absent
    assert not log_files()
    assert not state_home.exists()


def test_enabled_in_ipythons_config_decides_unless_the_switch_is_set():
    with Kernel("--ConsoleLog.enabled=True", **OFF) as kernel:
        assert f"{OURS} is off" in kernel.run("%consolelog").stdout
    with Kernel("--ConsoleLog.enabled=True", "--ext=ipy_consolelog") as kernel:
        kernel.run("print('by config')")
    assert texts() == ["by config"]


def test_load_ext_says_why_there_is_no_log():
    with Kernel() as kernel:
        assert kernel.run("%load_ext ipy_consolelog").text == (
            f"Not recording: it has not been enabled, and {OURS} is not set. "
            "Run `%consolelog on` to record this session.\n"
        )
        for first in ("%unload_ext ipy_consolelog\n%load_ext", "%reload_ext"):
            said = kernel.run(f"{first} ipy_consolelog\n%consolelog on").text
            assert said.startswith("Recording to")
            assert said.count("\n") == 1
    with open("out.txt", "w") as file:
        command = [sys.executable, "-m", "IPython", "-c", "%load_ext ipy_consolelog"]
        subprocess.run(command, stdout=file, env=child_env(**ON), check=True)
    assert "Not recording: stdout is redirected to a file" in Path("out.txt").read_text()


def test_a_script_or_kernel_that_does_nothing_leaves_no_file(state_home):
    run_script("", **ON)
    with Kernel(**ON) as kernel:
        kernel.manager.shutdown_kernel()
    wait_until(lambda: not processes_using(state_home))
    assert not log_files()
    run_script("print()", **ON)
    assert wait_for_marker("end").startswith("end status=SUCCEEDED")
