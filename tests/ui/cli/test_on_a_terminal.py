import contextlib

import pexpect
import pyte
from support import child_env, wait_until
from support.cli import CLI
from support.handmade import HandMadeLog


@contextlib.contextmanager
def on_screen(*arguments, **env):
    """Yields the screen, and a function that waits until it shows just the given rows."""
    screen = pyte.Screen(50, 10)
    stream = pyte.ByteStream(screen)
    env = child_env(**{"TERM": "xterm", "NO_COLOR": "", **env})
    child = pexpect.spawn(CLI[0], [*CLI[1:], *arguments], env=env, dimensions=(10, 50))

    def rows():
        with contextlib.suppress(pexpect.TIMEOUT, pexpect.EOF):
            stream.feed(child.read_nonblocking(65536, 0))
        return [row.rstrip() for row in screen.display if row.strip()]

    with child:
        yield screen, lambda *expected: wait_until(lambda: rows() == [*expected], what=expected)


def test_bars_move_in_place_and_leave_their_last_state():
    made = HandMadeLog()
    made.write("epoch 1")
    made.show_live("outer 1", "inner " + "#" * 200)
    with on_screen("logs", "-f", "abc") as (_, shows):
        shows("epoch 1", "outer 1", "inner " + "#" * 44)
        made.update(message="Link lost.")
        shows("epoch 1", "Link lost.", "outer 1", "inner " + "#" * 44)
        made.write("epoch 2")
        made.show_live("outer 2")
        shows("epoch 1", "Link lost.", "epoch 2", "outer 2")
        made.write("outer done", "err")
        made.finish(created=0, ended=5)
        shows("epoch 1", "Link lost.", "epoch 2", "outer done", "Session abc ended after 5.0s.")


def test_colour_reaches_a_terminal_unless_it_is_unwanted():
    HandMadeLog().write("\x1b[31mred\x1b[0m")
    for env, color in ({}, "red"), ({"NO_COLOR": "1"}, "default"), ({"TERM": "dumb"}, "default"):
        with on_screen("logs", "abc", **env) as (screen, shows):
            shows("red")
            assert screen.buffer[0][0].fg == color
