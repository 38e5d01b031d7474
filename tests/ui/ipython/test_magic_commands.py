import re
from pathlib import Path

from support import wait_until
from support.cli import waits_for
from support.terminal import IPYTHON, Terminal

from ipy_consolelog import Status, get_job, list_logs
from ipy_consolelog._ui.ipython.display import MIME_TYPE


def views(outputs):
    shown = outputs.of_type("execute_result", "display_data")
    return [each["data"][MIME_TYPE]["id"] for each in shown]


def output_of(job_id):
    job = get_job(job_id)
    job.wait()
    return job.log.read()


def session_log():
    return wait_until(lambda: [log for log in list_logs() if log._record().type == "session"])[0]


def test_a_notebook_gets_one_live_view_at_once(kernel):
    assert views(kernel.run("%consolelog submit --submission-id a -- sleep 600")) == ["a"]
    assert views(kernel.run("%consolelog logs -f a")) == ["a"]
    assert views(kernel.run("job = %consolelog submit --submission-id b true\nx = 1")) == ["b"]
    assert "RUNNING" in kernel.run("%consolelog status a").stdout
    assert "sleep 600" in kernel.run("%consolelog list").stdout
    assert "Nothing to stop" in kernel.run("job.wait()\n%consolelog stop {job.id}").stdout
    stopped = kernel.run("%consolelog stop a")
    assert ("was stopped" in stopped.stdout, stopped.stderr, views(stopped)) == (True, "", [])
    assert get_job("a").status() is Status.STOPPED


def test_a_command_means_what_it_would_in_a_shell(kernel):
    kernel.run("name = 'two  words'; args = ['a b', ';c']; cfg = {'lr': 0.126}")
    Path("one.txt").touch()
    expected = {
        "echo a | tr a b": "b",
        "'echo a | tr a b'": "b",
        "echo *.txt  # a comment": "one.txt",
        "printf %s. {name} $name": "two  words.two  words.",
        """echo '{"name": 1}' '{name}' {unknown}""": '{"name": 1} {name} {unknown}',
        'printf %s. "$name/x" "a{args[1]}"': "two  words/x.a;c.",
        """printf %s. {args} {cfg["lr"]} {cfg['lr']:.2f}""": "a b.;c.0.126.0.13.",
        "X=1 sh -c 'echo $X'": "1",
    }
    for command, text in expected.items():
        job_id = kernel.run(f"%consolelog submit --no-wait -- {command}").stdout.strip()
        assert output_of(job_id) == f"{text}\n"


def test_an_assignment_gets_the_job_even_where_there_is_no_live_view(kernel):
    cell = "job = %consolelog submit --no-wait -- true\nprint(job.id)"
    printed, assigned = kernel.run(cell).text.split()
    assert printed == assigned
    with Terminal(*IPYTHON) as terminal:
        terminal.wait_for_prompt(1)
        terminal.send("job = %consolelog submit -- false\r")
        terminal.wait_for_prompt(2)
        terminal.send("job.exit_code\r")
        terminal.wait_for(r"Out\[2\]: 1$")


def test_a_cells_body_runs_as_a_python_job_exactly_as_typed(kernel):
    body = "name = 'é'\nprint(f'{name} $name')"
    assert views(kernel.run(f"%%consolelog submit --submission-id c\n{body}")) == ["c"]
    assert output_of("c") == "é $name\n"


def test_mistakes_are_usage_errors_and_help_is_help(kernel):
    causes = {
        "%consolelog bogus": "No such command",
        "%consolelog logs unknown": "no log",
        "%consolelog submit -- no-such-program": "not found",
        "%consolelog submit -- echo 'open": "quotes",
        "%consolelog doctor": "!jupyter consolelog doctor",
        "%consolelog run -- true": "is for a shell",
        "%%consolelog list\nx": "takes a cell",
        "%%consolelog submit -- true\nx": "no command",
    }
    for code, cause in causes.items():
        (line,) = kernel.run(code, may_fail=True).text.splitlines()
        assert line.startswith("UsageError: ")
        assert cause in line
    assert "Usage: %consolelog logs" in kernel.run("%consolelog logs --help").stdout


def test_a_printed_tail_is_not_recorded_again(kernel):
    kernel.run("%consolelog on")
    kernel.run("print('on' + 'ce')")
    log = session_log()
    wait_until(lambda: "once" in log.read())
    assert views(kernel.run("%consolelog logs")) == [log.id]
    assert "once\n" in kernel.run("%consolelog logs -n 50").stdout
    assert "never stop" in kernel.run("!jupyter-consolelog logs -f").stdout
    kernel.run("%consolelog off")
    assert log.read().splitlines().count("once") == 1


def test_a_search_finds_a_cells_line_but_never_itself(kernel):
    kernel.run("%consolelog on")
    kernel.run("word = '[n' + 'an] $x'")
    kernel.run("print('loss', word, '.' * 1000)")
    log = session_log()
    wait_until(lambda: "[nan]" in log.read())
    for _ in range(2):
        heading, match = kernel.run("%consolelog search '[NaN] $x' --here").stdout.splitlines()
    # The record may not say yet that the search's own cell has started.
    assert heading in (f"{log.id}  BUSY  kernel", f"{log.id}  IDLE  kernel")
    cell = r"""In \[\d+\] "print\('loss', word, '\.' \* 1000\)\""""
    assert re.fullmatch(rf"  [-\d]+ [:\d]+  {cell}  loss \[nan\] \$x \.{{149}}…", match)
    assert kernel.run("%consolelog search -l {word}").stdout == f"{log.id}\n"
    assert "in no log" in kernel.run("%consolelog search absent").stdout
    assert log.id in kernel.run("%consolelog list --running --since '1 hour ago' -n 1").stdout
    assert views(kernel.run(f"%consolelog logs {log.id[:4]}")) == [log.id]


def test_terminal_ipython_tails_detaches_and_records_none_of_it():
    Path("job.sh").write_text(f"echo begun; printf 'bar 50%%'; {waits_for('go')}; echo; exit 3")
    with Terminal(*IPYTHON, "--ext=ipy_consolelog", IPY_CONSOLELOG_TO_FILE="1") as terminal:
        terminal.wait_for_prompt(1)
        terminal.send("%consolelog submit --submission-id j -- sh job.sh\r")
        terminal.wait_for("^begun\nbar 50%")
        terminal.send("\x03")
        terminal.wait_for("Follow it: %consolelog logs -f j")
        terminal.wait_for_prompt(2)
        Path("go").touch()
        terminal.send("%consolelog logs -f j\r")
        terminal.wait_for("^begun\nbar 50%\nJob j failed with exit code 3")
        terminal.wait_for_prompt(3)
        terminal.send("exit\r")
        assert terminal.finish() == 0
    recorded = "".join(line.text for line in session_log().follow())
    assert "Job j failed" in recorded
    assert "begun" not in recorded
    assert "bar 50" not in recorded
