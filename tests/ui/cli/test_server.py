"""`--server`: the commands, for the runs of a Jupyter server elsewhere."""

import contextlib
import json
import os
import re
import signal
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support import wait_until
from support.cli import CLI, cli_here, start_cli, waits_for
from support.handmade import HandMadeLog
from support.jupyter import BASE_URL, Server
from support.network import Relay
from support.terminal import Terminal

import ipy_consolelog as cl
from ipy_consolelog._store.errors import ConsoleLogError
from ipy_consolelog._store.line_format import CONTINUED, SNAPSHOT
from ipy_consolelog._store.runs.records import Status
from ipy_consolelog._ui.cli.urls import parse_url
from ipy_consolelog._ui.view.spans import spans, text_with_codes

SECRET = "0123456789abcdef"
HOST = "https://hub.example"


@pytest.fixture(scope="module")
def shared_server(servers):
    return servers(base_url=BASE_URL)


@pytest.fixture
def laptop(tmp_path):
    """A command that starts within this has the server's token, and none of its files."""

    @contextlib.contextmanager
    def using(token):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("IPY_CONSOLELOG_HOME", str(tmp_path / "laptop"))
            patch.setenv("JUPYTER_TOKEN", token)
            yield

    yield using
    assert not (tmp_path / "laptop").exists()


@pytest.fixture
def remote(server, laptop):
    def run(*arguments, url=server.url, token=server.token):
        with laptop(token):
            return cli_here(*arguments, "--server", url)

    return run


def assert_one_line(done, *words):
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (1, "", 1), done
    assert SECRET not in done.stderr
    for word in words:
        assert word in done.stderr


@pytest.mark.parametrize(
    ("pasted", "base_url"),
    [
        ("http://localhost:8888", "http://localhost:8888"),
        (f" http://LOCALHOST:8888/?token={SECRET}\n", "http://localhost:8888"),
        ("localhost:8888/lab/tree/a b.ipynb#Results", "http://localhost:8888"),
        ("[::1]:8888/tree", "http://[::1]:8888"),
        ("localhost.example/notebooks/a.ipynb", "https://localhost.example"),
        (f"https://ada:{SECRET}@hub.example/login?next=%2Flab", HOST),
        (f"{HOST}/node/gpu7/9001/lab/workspaces/auto-x", f"{HOST}/node/gpu7/9001"),
        (f"{HOST}/user/ada.l%40lab/doc/tree/lab/a.ipynb", f"{HOST}/user/ada.l%40lab"),
        (f"{HOST}/user/lab/lab", f"{HOST}/user/lab"),
        (f"{HOST}/user/ada/gpu/consolelog?log=abc", f"{HOST}/user/ada/gpu"),
        (f"{HOST}/user/ada/consolelog/api/v1/logs", f"{HOST}/user/ada"),
        (f"{HOST}/j/hub/user/ada/lab", f"{HOST}/j/user/ada"),
        (f"{HOST}/j/hub/spawn-pending/ada", f"{HOST}/j/user/ada"),
        (f"{HOST}/j/hub/home", f"{HOST}/j"),
        (f"{HOST}/user-redirect/lab", HOST),
    ],
)
def test_the_base_url_is_found_in_a_pasted_address(pasted, base_url):
    assert parse_url(pasted).likeliest == base_url


def test_a_prefix_with_the_name_of_a_route_is_tried_too():
    assert "/hub/user/ada" in parse_url(f"{HOST}/hub/user/ada/lab").base_paths


@pytest.mark.parametrize(
    "text", ["", "ftp://a", "http://a:port", "a b", "http://a\\@b", "http://["]
)
def test_other_text_is_no_url(text):
    with pytest.raises(ConsoleLogError, match="not a server's URL"):
        parse_url(text)


def test_colours_come_back_from_spans():
    codes = ["1;31", "2;3;4;7;9", "92;104", "38;5;208", "48;5;240", "38;2;1;2;3"]
    text = "plain " + " ".join(f"\x1b[{each}mtext\x1b[0m" for each in codes)
    assert text_with_codes(json.loads(json.dumps(spans(text, 1000)))) == text


def test_a_url_as_a_logs_name_points_to_the_option():
    url = f"http://127.0.0.1:1/user/ada/consolelog?log=k3f&token={SECRET}"
    for command in ("logs", "status", "stop", "wait"):
        suggestion = f"consolelog {command} --server http://127.0.0.1:1/user/ada k3f`"
        assert_one_line(cli_here(command, url), suggestion)
    assert_one_line(cli_here("logs", "-f", "localhost:1/lab"), "--server http://localhost:1 ID`")
    assert_one_line(cli_here("export", url), "consolelog logs --server")


@pytest.mark.slow
def test_a_server_given_as_a_clusters_address_points_to_the_option(server):
    for url in (server.url, f"{server.url}lab/tree/a.ipynb", f"{server.url}lab?token={SECRET}"):
        assert_one_line(cli_here("list", "--address", url), "use --server URL")


@pytest.mark.slow
def test_each_command_says_what_it_says_on_the_servers_machine(server, remote):
    assert remote("list").stderr == "There are no sessions or jobs yet.\n"
    long_ago = time.time() - 10.5 * 86400
    times = {"created": long_ago, "ended": long_ago + 60}
    failed = HandMadeLog("abc1", type="job", runner="local", name="tune", max_bytes=3000)
    for number in range(200):
        failed.write(f"\x1b[31mline {number} ünï\x1b[0m")
    failed.write("a long ", mark=CONTINUED)
    failed.write("line")
    failed.write("gap lost_lines=3", "log")
    failed.finish(Status.FAILED, exit_code=3, losses=["The disk was full."], **times)
    notebook = str(server.root / "train.ipynb")
    kernel = HandMadeLog("abc2", runner="kernel", name=notebook, kernel_id="k")
    kernel.write("cell n=1 state=running", "log")
    kernel.write("fit()", "in")
    kernel.write("fitted")
    kernel.write("cell n=1 state=ok", "log")
    kernel.write("from a thread")
    kernel.finish(error="KeyError: 'lr'", **times)
    lost = HandMadeLog("lost", type="job", runner="local", created=long_ago + 1)
    lost.write("bar 40%", mark=SNAPSHOT)
    lost.lose_recorder()
    hour_ago = time.strftime("%H:%M", time.localtime(time.time() - 3600))

    for line in (
        *("list", "list --json", "list -n 1", "list -n 0", "list --name TUN", "list --since 1d"),
        *("list --failed --since 11d", "list --running", "status abc1", "status los --json"),
        *("status abc2", f"status --notebook {notebook}", "status abc", "status none", "status"),
        *("logs", "logs abc1", "logs -t abc1", "logs -n 3 abc1", "logs -n 0 abc1", "logs abc2"),
        *("logs -f abc1", "logs -f -n 150 abc1", "logs -f lost", "stop abc1 abc2 los"),
        *("logs abc2 --cell 1", "logs abc2 --cell 1 -f -n 1", "logs abc2 --cell 2"),
        *("logs abc1 --cell 1", "logs abc1 --since 1h", "logs abc1 --since 99y --until 0s -n 9"),
        *("logs abc2 --until 1d", "logs lost --since 1h", f"logs abc2 --since {hour_ago}"),
        *("wait abc1", "wait lost abc1", "wait none"),
    ):
        here, there = cli_here(*line.split()), remote(*line.split())
        said = there.stderr.replace(f" --server {server.url.rstrip('/')}", "")
        assert (there.returncode, there.stdout, said) == (here.returncode, here.stdout, here.stderr)
    assert "abc2" in remote("status", "--notebook", "train.ipynb").stdout
    assert remote("logs", "lost").stdout == "bar 40%\n"
    assert remote("wait", "abc1").returncode == 3
    assert remote("list", "--here").returncode == remote("list", "--verify", "0").returncode == 2

    (server.root / "end-private.txt").write_text("private")
    assert_one_line(
        remote("logs", "end-private.txt"), "There is no job or session", "list --server"
    )
    for path in (str(server.root / "end-private.txt"), str(failed.path), "../x"):
        assert_one_line(remote("logs", path), "is not a valid id")


@pytest.mark.slow
def test_a_terminal_gets_colours_and_a_moving_bar_and_ctrl_c_only_detaches(server, laptop, remote):
    job = cl.submit(
        rf"printf '\033[31mred\033[0m\nbar 1%%'; {waits_for('a')}; printf '\rbar 2%%'; sleep 600"
    )
    with laptop(server.token):
        terminal = Terminal(*CLI, "logs", "-f", "--server", server.url, columns=200)
    with terminal:
        terminal.until(lambda: terminal.lines == ["red", "bar 1%"])
        assert terminal.screen.buffer[0][0].fg == "red"
        open("a", "w").close()
        terminal.until(lambda: terminal.lines == ["red", "bar 2%"])
        terminal.send("\x03")
        stop = f"stop --server {server.url.rstrip('/')} {job.id}"
        terminal.until(lambda: stop in terminal.text)
    assert job.status() is Status.RUNNING
    assert f"Job {job.id} was stopped" in remote("stop", job.id).stderr
    assert job.status() is Status.STOPPED


@pytest.mark.slow
def test_a_wrong_token_or_url_is_one_line(server, remote):
    for page in ("", "lab/tree/api/a.ipynb", f"tree?token={SECRET}", "consolelog?log=abc"):
        assert remote("list", "--json", url=server.url + page).stdout == "[]\n"
    for command in ("list", "logs -f abc", "wait abc", "stop abc"):
        assert_one_line(
            remote(*command.split(), token=SECRET), "refused the token", "JUPYTER_TOKEN"
        )
    with_token = remote("list", url=f"{server.url}lab?token={SECRET}", token="")
    assert_one_line(with_token, "needs a token", "One in the URL is not used")
    assert_one_line(remote("list", token=f"{SECRET}\n{SECRET}"), "one line of ASCII")
    assert_one_line(
        remote("list", url=f"http://127.0.0.1:{server.port}/x/lab"), "No Jupyter server"
    )
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"127.0.0.1:{unused.getsockname()[1]}/?token={SECRET}"
        assert_one_line(remote("wait", "abc", url=url), "connection refused")


@contextlib.contextmanager
def answering(code, headers, body):
    """A server that always gives this answer. Yields its URL, and the credentials that it gets."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append(self.headers["Authorization"])
            self.send_response_only(code)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listener:
        threading.Thread(target=listener.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{listener.server_port}", seen
        finally:
            listener.shutdown()


def test_the_token_follows_no_redirect_and_is_never_shown(laptop):
    with open(os.path.expanduser("~/.netrc"), "w") as netrc:
        netrc.write("default login ada password other\n")
    with laptop(SECRET), answering(200, {}, {}) as (elsewhere, seen_elsewhere):
        hub = {"X-JupyterHub-Version": "5"}
        for code, location, headers, body, words in [
            (
                302,
                f"{elsewhere}/{SECRET}/login?token={SECRET}",
                {},
                {},
                f"redirects to {elsewhere}",
            ),
            (307, f"{elsewhere}/hub/consolelog/api/v1/version", hub, {}, "Hub's URL"),
            (302, "/hub/user/ada/consolelog/api/v1/version", hub, {}, "is not running. Start it"),
            (302, "http://[", {}, {}, "Cannot reach"),
            (400, "", {}, {"message": f"Bad header: token {SECRET}"}, "token ***"),
            (200, "", {}, "<html>", "No Jupyter server with ipy-consolelog"),
            (200, "", {}, {"log_format": 1, "logs": []}, "Install the same one there as here"),
            (503, "", {}, "", "HTTP 503"),
        ]:
            with answering(code, {"Location": location, **headers}, body) as (url, seen):
                assert_one_line(cli_here("list", "--server", url), words)
            assert set(seen) == {f"token {SECRET}"}
        assert seen_elsewhere == []


def read_until(stream, text):
    lines = [stream.readline()]
    while text not in lines[-1]:
        assert lines[-1], f"{text!r} never came: {lines}"
        lines.append(stream.readline())
    return "".join(lines)


@pytest.mark.slow
def test_following_and_waiting_outlast_a_cut_and_a_restart(tmp_path, monkeypatch, laptop):
    """The server needs no token, so `stop` also has to pass its check against XSRF."""
    options = {"base_url": "/lab/", "config": "c.IdentityProvider.token = ''"}
    with contextlib.ExitStack() as stack:
        first = stack.enter_context(Server(tmp_path, "jupyter_server", **options))
        monkeypatch.setenv("IPY_CONSOLELOG_HOME", str(first.state))
        network = stack.enter_context(Relay(first.port))
        url = f"http://127.0.0.1:{network.port}/lab/tree"
        steps = (f"seq {n}0001 {n + 1}0000; {waits_for(f'end-{n}')}" for n in (1, 2, 3))
        job, endless = cl.submit(f"{'; '.join(steps)}; exit 7"), cl.submit("sleep 600")
        ended = cl.submit("true")
        with laptop(""):
            follower = stack.enter_context(start_cli("logs", "-f", job.id, "--server", url))
            waiter = stack.enter_context(start_cli("wait", ended.id, job.id, "--server", url))
            stack.callback(follower.kill), stack.callback(waiter.kill)
        read_until(waiter.stderr, "succeeded")
        printed = read_until(follower.stdout, "10002")  # The first pages are still on their way.
        network.cut()
        open("end-1", "w").close()
        wait_until(lambda: job.log.tail(1)[0].text == "30000")
        network.mend()
        printed += read_until(follower.stdout, "30000")

        first.process.send_signal(signal.SIGKILL)
        first.process.wait()
        network.cut()
        read_until(waiter.stderr, "Trying again")
        open("end-2", "w").close()
        open("end-3", "w").close()
        second = stack.enter_context(Server(tmp_path, "jupyter_server", **options))
        network.mend(target_port=second.port)
        printed += follower.stdout.read()
        assert printed.split() == [str(number) for number in range(10001, 40001)]
        said = follower.stderr.read()
        assert re.search(r"Cannot reach .* Trying again.*\nReached .*\n.* exit code 7", said)
        assert (follower.wait(), waiter.wait()) == (0, 7)
        with laptop(""):
            assert "was stopped" in cli_here("stop", endless.id, "--server", url).stderr
