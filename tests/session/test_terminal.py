"""A terminal looks the same, and takes the same keys, with recording on and off."""

import re
import shlex
import sys
from pathlib import Path

import pytest
from support import processes_using, wait_until
from support.cli import CLI
from support.hosts import OFF, ON
from support.logs import log_files, markers, records, texts, wait_for_marker
from support.terminal import IPYTHON, Terminal

pytestmark = pytest.mark.slow

UP, CTRL_C, CTRL_D, CTRL_Z = "\x1b[A", "\x03", "\x04", "\x1a"
QUIET_IPYTHON = (
    *IPYTHON,
    "--TerminalInteractiveShell.autosuggestions_provider=None",
    "--Completer.use_jedi=False",
)


RUN = (*CLI, "run", "--")
alone_and_under_run = pytest.mark.parametrize("under", [(), RUN], ids=["script", "run"])


def cells(terminal):
    """Every character on the screen, with its colours."""
    rows = terminal.screen.buffer
    lines = enumerate(terminal.lines)
    return [[rows[y][x] for x in range(len(line))] for y, line in lines]


def both_ways(scenario, *command, under=()):
    """Play a scenario with recording off and on. Returns the lines that were logged."""
    screens = []
    for switch, before in ((OFF, ()), (ON, under)):
        with Terminal(*before, *(command or QUIET_IPYTHON), EDITOR="vim", **switch) as terminal:
            if not command:
                terminal.wait_for_prompt(1)
            scenario(terminal)
            screens.append((terminal.text, cells(terminal)))
    assert screens[1][0] == screens[0][0]
    assert screens[1][1] == screens[0][1]
    logged = [line for line in texts() if line]
    assert not [line for line in logged if re.search(r"In \[\d+\]:|Out\[\d+\]:", line)]
    return logged


def run(terminal, number, code):
    terminal.send(f"{code}\r")
    terminal.wait_for_prompt(number + 1)


def test_prompt_completion_colours_and_a_bar():
    def scenario(terminal):
        run(terminal, 1, "a_long_name = 6 * 7")
        terminal.send("a_long\t")
        terminal.wait_for(r"In \[2\]: a_long_name")
        run(terminal, 2, "")
        run(terminal, 3, r"print('\x1b[31mred\x1b[0m', __import__('sys').stdout.isatty())")
        run(terminal, 4, "from tqdm import tqdm")
        run(terminal, 5, "_ = list(tqdm(range(9), bar_format='{bar}|{n}', mininterval=0))")

    assert both_ways(scenario) == ["42", "red True", "█" * 97 + "|9"]


def test_input_and_getpass():
    def scenario(terminal):
        terminal.send("import getpass, readline; name = input('Name' + '? ')\r")
        terminal.wait_for(r"^Name\?")
        terminal.send("Axx\x7f\x7fda\r")
        terminal.wait_for_prompt(2)
        terminal.send("word = getpass.getpass('Word' + '? ')\r")
        terminal.wait_for(r"^Word\?")
        terminal.send("swordfish\r")
        terminal.wait_for_prompt(3)
        run(terminal, 3, "print(name, len(word))")

    assert both_ways(scenario)[-1] == "Ada 9"
    assert "swordfish" not in log_files()[0].read_text()


@alone_and_under_run
def test_pdb_recalls_a_command_with_the_up_key(under):
    def scenario(terminal):
        terminal.wait_for(r"^\(Pdb\)\Z")
        terminal.send("p 6 * 7\r")
        terminal.wait_for(r"^42\n\(Pdb\)\Z")
        terminal.send(UP)
        terminal.wait_for(r"^42\n\(Pdb\) p 6 \* 7\Z")
        terminal.send("\rc\r")
        assert terminal.finish() == 0

    Path("debug.py").write_text("import ipy_consolelog.auto\nbreakpoint()\nprint('after')\n")
    logged = both_ways(scenario, sys.executable, "debug.py", under=under)
    assert (logged.count("42"), logged[-1]) == (2, "after")


def test_ipythons_own_debugger():
    def scenario(terminal):
        run(terminal, 1, "1 / 0")
        terminal.send("%debug\r")
        terminal.wait_for(r"^ipdb>\Z")
        terminal.send("p 6 * 7\r")
        terminal.wait_for(r"^42\n+ipdb>\Z")
        terminal.send("q\r")
        terminal.wait_for_prompt(3)
        terminal.screen.erase_in_display(1)  # Its first lines name a file after a hash.

    logged = both_ways(scenario)
    assert logged[-3:] == ["ipdb> p 6 * 7", "42", "ipdb> q"]
    assert len([line for line in logged if "ipdb>" in line]) == 2


def test_pagers_take_keys_and_stay_out_of_the_log():
    def scenario(terminal):
        run(terminal, 1, "import os")
        run(terminal, 2, "len?")
        for number, command, first, later in (
            (3, "help(os)", "Help on module os", "FILE"),
            (4, "!less numbers", "^number 0$", "^number 499$"),
            (5, "os.environ??", "String form:", r"\(END\)"),
        ):
            terminal.send(f"{command}\r")
            terminal.wait_for(first)
            terminal.send("G")
            terminal.wait_for(later)
            terminal.send("q")
            terminal.wait_for_prompt(number + 1)

    Path("numbers").write_text("".join(f"number {n}\n" for n in range(500)))
    logged = "\n".join(both_ways(scenario))
    assert "Return the number of items" in logged
    assert not re.search(r"Help on module|number \d|\(END\)", logged)
    assert 'gap reason="full-screen program"' in markers("gap")


def test_vim_and_edit():
    def scenario(terminal):
        Path("edited.py").write_text("# opened\n")
        for number, command in ((1, "!vim -u NONE -n edited.py"), (2, "%edit edited.py")):
            terminal.send(f"{command}\r")
            terminal.wait_for("^# opened$")
            terminal.send(f"Goprint('typed', {number})\x1b:wq\r")
            terminal.wait_for_prompt(number + 1)
        assert Path("edited.py").read_text().count("typed") == 2

    logged = "\n".join(both_ways(scenario))
    assert "typed 1" in logged
    assert not re.search("# opened|^~", logged, re.MULTILINE)


@alone_and_under_run
def test_a_curses_program_gets_every_key_and_a_resize(under):
    def scenario(terminal):
        terminal.wait_for("inside curses")
        terminal.until(lambda: not terminal.child.getecho())
        terminal.send("abcdefghij0123456789")
        terminal.wait_for("abcdefghij0123456789")
        terminal.resize(40, 90)
        terminal.wait_for("size 40 90")
        terminal.send("q")
        terminal.wait_for("^line:")
        terminal.until(terminal.child.getecho)
        terminal.send("cooked\r")
        assert terminal.finish() == 0

    Path("full.py").write_text("""import ipy_consolelog.auto, curses
def main(screen):
    screen.addstr("inside curses\\n")
    while (key := screen.getch()) != ord("q"):
        screen.addstr("\\nsize %d %d" % screen.getmaxyx() if key == curses.KEY_RESIZE else chr(key))
curses.wrapper(main)
print("line:", flush=True)
print(input().upper())
""")
    assert both_ways(scenario, sys.executable, "full.py", under=under) == ["line:", "COOKED"]


def test_a_crash_in_full_screen_keeps_its_traceback():
    Path("full.py").write_text(
        "import ipy_consolelog.auto, curses\ncurses.initscr().refresh()\n1/0"
    )
    with Terminal(sys.executable, "full.py", **ON) as terminal:
        assert terminal.finish() == 1
    assert texts()[-1] == "ZeroDivisionError: division by zero"


def test_resize_and_ctrl_c():
    def scenario(terminal):
        run(terminal, 1, "import os, time")
        terminal.send("time.sleep(print('sleep' + 'ing') or 100)\r")
        terminal.wait_for("^sleeping")
        wchan = Path(f"/proc/{terminal.pid}/wchan")  # Python 3.10 sleeps in `select`.
        terminal.until(lambda: re.search("nanosleep|poll_schedule|select", wchan.read_text()))
        terminal.send(CTRL_C)
        terminal.wait_for_prompt(3)
        terminal.resize(50, 80)
        run(terminal, 3, "print(*os.get_terminal_size())")

    assert both_ways(scenario)[-1] == "80 50"
    assert "state=interrupted" in markers("cell")[3]


@alone_and_under_run
def test_a_resize_reaches_a_scripts_handler(under):
    Path("size.py").write_text("""import ipy_consolelog.auto, os, signal
signal.signal(signal.SIGWINCH, lambda *_: os.write(1, b"%d %d\\n" % tuple(os.get_terminal_size())))
print("ready")
input()
""")
    with Terminal(*under, sys.executable, "size.py", **ON) as terminal:
        terminal.wait_for("ready")
        terminal.resize(30, 70)
        terminal.wait_for("^70 30$")


def test_ctrl_z_and_fg():
    def scenario(terminal):
        terminal.wait_for(r"^\$\Z")
        terminal.send("ipython --no-banner --HistoryManager.enabled=False\r")
        terminal.wait_for_prompt(1)
        terminal.send("print(input('Say' + ': ').upper())\r")
        terminal.wait_for("^Say:")
        terminal.send(CTRL_Z)
        terminal.wait_for(r"Stopped.*\n\$\Z")
        terminal.send("fg\r")
        terminal.wait_for(r"\$ fg\nipython.*\Z")
        terminal.send("again\r")
        terminal.wait_for_prompt(2)
        terminal.send("exit\r")
        terminal.wait_for(r"^\$\Z")

    assert both_ways(scenario, "env", "PS1=$ ", "bash", "--norc")[0].endswith("AGAIN")
    wait_for_marker("end")


def test_under_run_less_and_vim_take_keys_and_a_shell_sees_ctrl_z_and_ctrl_c_as_ever():
    def scenario(terminal):
        Path("edited").write_text("opened\n")
        terminal.wait_for(r"^\$\Z")
        terminal.send("$UNDER less numbers\r")
        terminal.wait_for(r"^numbers\Z")
        terminal.send(CTRL_Z)
        terminal.wait_for(r"Stopped.*\n\$\Z")
        terminal.send("fg\r")
        terminal.wait_for("^number 0$")
        terminal.send("G")
        terminal.wait_for("^number 499$")
        terminal.send("q")
        terminal.wait_for(r"^\$\Z")
        terminal.send("$UNDER sh work.sh\r")
        terminal.wait_for("^opened$")
        terminal.send("otyped\x1b:wq\r")
        terminal.wait_for("^typed\nwaiting$")
        terminal.send(CTRL_C)
        terminal.wait_for(r"\^C\n\$\Z")
        terminal.send("echo $?\r")
        terminal.wait_for(r"^130\n\$\Z")
        return terminal.text

    Path("numbers").write_text("".join(f"number {n}\n" for n in range(500)))
    Path("work.sh").write_text(
        "vim -u NONE -n edited; tail -1 edited; echo waiting; exec sleep 1000"
    )
    screens = []
    for under in ("", shlex.join(RUN)):
        with Terminal("env", "PS1=$ ", "bash", "--norc", UNDER=under) as terminal:
            screens.append(scenario(terminal))
    assert screens[1] == screens[0]
    assert [line for line in texts() if line] == ["typed", "waiting"]
    assert markers("end") == [
        "end status=SUCCEEDED exit_code=0",
        "end status=STOPPED signal=SIGINT",
    ]


def test_a_thread_that_prints_at_the_prompt_is_shown_above_it_and_logged():
    def scenario(terminal):
        Path("go").unlink(missing_ok=True)
        run(terminal, 1, "import later")
        terminal.send("half typed")
        terminal.wait_for("half typed")
        Path("go").touch()
        terminal.wait_for(r"^from a thread\nIn \[2\]: half typed\Z")
        terminal.until(lambda: not records() or texts())

    Path("later.py").write_text("""import os, threading, time
def later():
    while not os.path.exists("go"):
        time.sleep(0.01)
    print("from a thread")
threading.Thread(target=later).start()
""")
    assert both_ways(scenario) == ["from a thread"]


def test_opening_and_leaving_makes_no_file(state_home):
    with Terminal(*IPYTHON, **ON) as terminal:
        terminal.wait_for_prompt(1)
        terminal.send(CTRL_D)
        terminal.wait_for("Do you really want to exit")
        terminal.send("y\r")
        assert terminal.finish() == 0
    wait_until(lambda: not processes_using(state_home))
    assert log_files() == []
    assert records() == []


@pytest.mark.parametrize(
    ("command", "keys"),
    [
        ("more numbers", [("--More--", " "), ("^number 70$", "q")]),
        ("cat numbers | more", [("--More--", " "), ("^number 70$", "q")]),
        ("cat numbers | vim -u NONE -", [("^number 30$", "G"), ("^number 499$", ":q!\r")]),
    ],
)
def test_programs_that_read_keys_from_stderr_get_them(command, keys):
    Path("numbers").write_text("".join(f"number {n}\n" for n in range(500)))
    with Terminal(*QUIET_IPYTHON, **ON) as terminal:
        terminal.wait_for_prompt(1)
        terminal.send(f"!{command}\r")
        for shown, key in keys:
            terminal.wait_for(shown)
            terminal.send(key)
        terminal.wait_for_prompt(2)


def test_keys_typed_while_a_curses_program_is_busy_wait_for_it():
    Path("busy.py").write_text("""import ipy_consolelog.auto, curses, os, time
os.dup2(os.open("/dev/tty", os.O_RDWR), 0)
def main(screen):
    screen.addstr("busy"); screen.refresh(); time.sleep(1)
    return screen.getstr()
print(curses.wrapper(main))
""")
    with Terminal(sys.executable, "busy.py", **ON) as terminal:
        terminal.wait_for("busy")
        terminal.send("early\n")
        terminal.wait_for("^b'early'")


def test_text_printed_just_before_raw_mode_or_getpass_is_shown_first():
    def scenario(terminal):
        for n in range(10):
            terminal.wait_for(rf"^Password {n}:\Z")
            terminal.send("\r")
        assert terminal.finish() == 0

    Path("menu.py").write_text("""import tty, ipy_consolelog.auto, getpass, termios, time
cooked = termios.tcgetattr(0)
for n in range(10):
    print("Menu"); print("1) train")
    tty.setraw(0); time.sleep(0.01); termios.tcsetattr(0, termios.TCSANOW, cooked)
    print("Logging in")
    getpass.getpass(f"Password {n}: ")
""")
    assert both_ways(scenario, sys.executable, "menu.py").count("1) train") == 10


def test_lines_that_a_childs_raw_mode_overtook_still_start_at_the_margin():
    Path("raw.py").write_text("""import ipy_consolelog.auto, json, os, signal, subprocess
recorder = ipy_consolelog.current()._record().recorder_pid
os.kill(recorder, signal.SIGSTOP)
os.system("echo one; echo two; stty raw")
os.kill(recorder, signal.SIGCONT)
""")
    with Terminal(sys.executable, "raw.py", **ON) as terminal:
        terminal.finish()
    assert terminal.lines == ["one", "two"]


def test_output_after_a_full_screen_program_was_killed_is_logged():
    Path("killed.py").write_text(r"""import ipy_consolelog.auto, os
os.system(r"printf '\033[?1049h\033[Hpainted\n\033[K'")
print("epoch 0")
input()
print("epoch 1")
""")
    with Terminal(sys.executable, "killed.py", **ON) as terminal:
        terminal.until(texts)
        terminal.send("\r")
        terminal.finish()
    wait_for_marker("end")
    assert texts() == ["epoch 0", "epoch 1"]
