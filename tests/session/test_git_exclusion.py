"""`git add -A` stages none of our logs, and no tracked file or cell output changes for that."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import child_env, wait_until
from support.cli import cli
from support.hosts import ON, IPythonHost, run_script
from support.kernel import Kernel
from support.logs import log_files

WARNING = "git does not ignore this log"
LOG_NAME = "console_2026-03-02_18-04-11_123456.log"


def git(*arguments):
    settings = ("user.name=Ada", "user.email=ada@example.org", "protocol.file.allow=always")
    command = ["git", *(word for each in settings for word in ("-c", each)), *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def make_repository(folder):
    git("init", folder)
    git("-C", folder, "commit", "--allow-empty", "-m", "Start")


def staged_logs(folder="."):
    git("-C", folder, "add", "-A")
    return [name for name in git("-C", folder, "ls-files").splitlines() if name.endswith(".log")]


def record(code="print('hello')", **options):
    """Run a recorded script, and return what it wrote to stderr."""
    done = run_script(code, **ON, **options)
    assert done.returncode == 0, done.stderr
    return done.stderr


@pytest.fixture
def exclude(monkeypatch):
    """The working folder becomes a repository. Gives the path of its exclude file."""
    make_repository("my repo")
    monkeypatch.chdir("my repo")
    return Path(".git/info/exclude").absolute()


@pytest.fixture
def unwritable_exclude(exclude):
    """A file stands in the place of its folder, since permissions do not stop root."""
    shutil.rmtree(exclude.parent)
    exclude.parent.write_text("")


def test_no_host_has_its_log_staged_or_shows_a_warning(exclude, start_host):
    host = start_host(**ON)
    host.run("print('hello')")
    wait_until(log_files)
    assert staged_logs() == []
    assert "ipy_consolelog:" not in host.shown
    assert not Path(".gitignore").exists()


def test_the_log_of_run_is_ignored_as_soon_as_it_ends(exclude):
    assert cli("run", "--", sys.executable, "-c", "pass").stderr == ""
    assert len(log_files()) == 1
    assert staged_logs() == []


def test_the_pattern_fits_rotated_parts_and_none_of_the_users_files(exclude):
    theirs = [
        *("console_1.log", "console_2026-03-02.log", "console_notes.log"),
        LOG_NAME.replace(".log", "_notes.log"),
    ]
    for name in theirs:
        Path(name).touch()
    record("for n in range(500): print(n)", IPY_CONSOLELOG_MAX_BYTES="4 KB")
    wait_until(lambda: list(Path().glob("console_*_0002.log")))
    assert staged_logs() == sorted(theirs)


@pytest.mark.parametrize("rules", [None, b"", b"*.tmp", b"# caf\xe9\r\n*.tmp\r\n", b"a\r\n*.tmp"])
def test_the_rules_that_were_there_still_hold(exclude, rules):
    shutil.rmtree(exclude.parent)
    if rules is not None:
        exclude.parent.mkdir()
        exclude.write_bytes(rules)
    assert record() == ""
    assert staged_logs() == []
    written = exclude.read_bytes()
    assert written.startswith(rules or b"")
    comment, pattern = written.splitlines()[len((rules or b"").splitlines()) :]
    assert (comment[:2], pattern[:8]) == (b"# ", b"console_")
    assert written.count(b"\r\n") in (0, written.count(b"\n"))


@pytest.mark.parametrize("change", ["remove", "negate"])
def test_a_line_that_the_user_took_back_is_never_added_again(exclude, change, tmp_path):
    record()
    rules = exclude.read_text().replace("\nconsole_", "\n!console_") if change == "negate" else ""
    exclude.write_text(rules)
    assert record(IPY_CONSOLELOG_HOME=str(tmp_path / "another state folder")) == ""
    assert exclude.read_text() == rules
    assert len(staged_logs()) == 2


def test_a_rule_that_keeps_logs_is_not_overridden(exclude):
    exclude.write_text("!console_*.log\n")
    assert record() == ""
    assert len(staged_logs()) == 1


def test_a_new_repository_at_the_same_path_gets_the_line_too(exclude):
    record()
    os.rename(".git", "../old.git")
    git("init")
    record()
    assert staged_logs() == []


def test_many_sessions_that_start_at_once_add_one_line(exclude):
    command = [sys.executable, "-c", "import ipy_consolelog.auto; print('hello')"]
    scripts = [
        subprocess.Popen(
            command, env=child_env(**ON), stdout=subprocess.PIPE, stderr=subprocess.PIPE
        )
        for _ in range(6)
    ]
    assert [script.communicate()[1] for script in scripts] == [b""] * 6
    assert exclude.read_text().count("console_") == 1


@pytest.mark.parametrize("kind", ["linked work tree", "submodule", "other repository"])
def test_the_line_goes_where_git_looks_for_the_folder_of_the_log(exclude, kind):
    make_repository("../other")
    folder = {"linked work tree": "../linked", "submodule": "sub"}.get(kind, "../other")
    git("worktree", "add", "../linked")
    git("submodule", "add", "../other", "sub")
    assert record(IPY_CONSOLELOG_DIRECTORY=f"{folder}/runs/today") == ""
    wait_until(lambda: log_files(f"{folder}/runs/today"))
    assert staged_logs(folder) == []
    named = git("-C", folder, "rev-parse", "--git-path", "info/exclude")
    assert "console_" in Path(folder, named).read_text()
    assert ("console_" in exclude.read_text()) == (kind == "linked work tree")


def test_the_line_is_added_where_git_is_not_installed(exclude):
    assert record(PATH="/nowhere") == ""
    assert staged_logs() == []


def test_a_repository_that_is_made_during_the_session_gets_the_line():
    with Kernel(**ON) as kernel:
        kernel.run("print('hello')")
        git("init")
        kernel.run("print('again')")
        wait_until(lambda: not git("status", "--porcelain"))
        assert len(log_files()) == 1


def test_a_tracked_file_behind_a_link_is_left_alone(exclude):
    Path("rules").write_text("*.tmp\n")
    exclude.unlink()
    exclude.symlink_to("../../rules")
    with IPythonHost(**ON) as terminal:
        wait_until(lambda: terminal.run("1") or WARNING in terminal.shown)
    assert Path("rules").read_text() == "*.tmp\n"


def test_a_script_warns_once_if_the_line_is_needed_and_cannot_be_written(unwritable_exclude):
    Path(".gitignore").write_text("*.log\n")
    assert record() == ""
    Path(".gitignore").unlink()
    Path("waits.py").write_text("import ipy_consolelog.auto\nprint('hello', flush=True); input()")
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [sys.executable, "waits.py"]
    with subprocess.Popen(command, env=child_env(**ON), text=True, **pipes) as script:
        assert "exclude cannot be written" in script.stderr.readline()
        assert script.communicate("\n") == ("hello\n", "")
    assert record() == ""


def test_a_kernel_warns_in_its_servers_terminal_and_in_no_cell(unwritable_exclude, tmp_path):
    terminal = tmp_path / "server.txt"
    with terminal.open("wb") as output, Kernel(server_output=output, **ON) as kernel:
        wait_until(lambda: kernel.run("pass") and WARNING in terminal.read_text())
        kernel.run("pass")
        assert kernel.everything.text == ""


def test_a_warning_that_a_cell_saves_does_not_name_the_home_folder():
    (Path.home() / "file").touch()
    with Kernel(IPY_CONSOLELOG_DIRECTORY="~/file/logs", **ON) as kernel:
        kernel.run("print('hello')")
        (log,) = wait_until(lambda: log_files(Path.home() / "state/logs"))
        log.unlink()
        kernel.run("print('again')")
        kernel.wait_for("was deleted or emptied")
        assert f"cannot write to {Path('~/file/logs')}" in kernel.everything.stderr
        assert str(Path.home()) not in kernel.everything.stderr
