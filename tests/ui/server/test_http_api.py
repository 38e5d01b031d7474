import json
import os
import subprocess
import sys
from datetime import datetime

import httpx
import pytest
from support import wait_until
from support.handmade import HandMadeLog
from support.jupyter import CHECKOUT

import ipy_consolelog as cl
from ipy_consolelog._ui.server import _ROUTES
from ipy_consolelog._ui.server.streams import MAX_FOLLOWERS

API = "consolelog/api/v1"
NO_IMAGE = "This image is no longer kept."
EVERY_ROUTE = [route.replace("([^/]+)", "abc") for route in _ROUTES]


def get(server, route, **parameters):
    return server.http.get(f"{API}/{route}", params=parameters).raise_for_status().json()


def texts(page):
    return [line["text"] for line in page["lines"] if line["kind"] != "log"]


def numbered(count, **options):
    made = HandMadeLog(**options)
    for number in range(count):
        made.write(f"line {number}")
    return made


@pytest.mark.parametrize("route", EVERY_ROUTE)
def test_each_route_is_allowed_refused_when_anonymous_and_refused_when_denied(server, route):
    made = numbered(1, type="job", runner="local")
    made.write("cell n=1 state=ok", "log")
    made.finish()
    actions = {"stop": "execute", "notes": "write", "_save": "write"}
    actions |= {"review": "read", "_widgets": "read", "_jobs": "read"}
    name = route.rpartition("/")[2]
    method, action = "POST" if name in actions else "GET", actions.get(name, "read")
    url = f"{server.url}consolelog/{route}?q=line&number=1"
    body = {"path": "a.ipynb", "kernel": None, "reports": [], "cells": [], "jobs": []}
    if name == "_save":
        body |= {"kernel": "k", "step": "ask"}
    if name == "_widgets":
        body = {"kernel": "k", "widgets": [], "known_values": [], "contents": {}}
    request = {"method": method, "url": url, "json": body if method == "POST" else None}

    allowed = server.http.request(**request)
    assert allowed.status_code == 200 or allowed.json() == {"message": NO_IMAGE}
    denied = server.http.request(**request, headers={"X-Deny": f"{action}:consolelog"})
    assert denied.status_code == 403
    # A matching XSRF pair, so that only the missing login can be the reason.
    headers = {"Cookie": "_xsrf=pair", "X-XSRFToken": "pair"}
    anonymous = httpx.request(**request, headers=headers, trust_env=False)
    if route:
        assert anonymous.status_code == 403
    else:
        assert anonymous.headers["Location"].startswith("/login")


def test_version(server):
    assert get(server, "version") == {"api": 1, "version": cl.__version__, "log_format": 1}
    plugin = json.loads((CHECKOUT / "jupyter-config/labextension/package.json").read_text())
    assert plugin["version"] == cl.__version__


def test_the_list_puts_running_logs_first_and_can_be_narrowed(server):
    HandMadeLog("old", created=1, kernel_id="k1")
    HandMadeLog("job", created=2, type="job").finish()
    HandMadeLog("new", created=3).finish()

    def ids(**parameters):
        return [log["id"] for log in get(server, "logs", **parameters)["logs"]]

    assert ids() == ["old", "new", "job"]
    assert ids(type="job") == ["job"]
    assert ids(kernel_id="k1") == ids(limit=1) == ["old"]
    assert get(server, "logs", limit=1)["total"] == 3


def test_a_status_has_the_moving_bar_and_none_of_the_backends_details(server):
    HandMadeLog(backend={"address": "http://head", "verify": "/ca.pem"}).show_live(
        "\x1b[32m50%\x1b[0m"
    )
    log = get(server, "logs/abc")
    assert (log["status"], log["finished"]) == ("RUNNING", False)
    assert log["live"][0]["spans"] == [["50%", {"color": 2}]]
    assert (log["host"], "ca.pem" in json.dumps(log)) == ("http://head", False)


def test_pages_join_up_in_both_directions_across_rotation(server):
    made = numbered(300, max_bytes=4000)
    assert len(made.reader.files()) > 2
    expected = [f"line {number}" for number in range(300)]

    page = get(server, "logs/abc/lines", limit=70)
    backwards = texts(page)
    while not page["at_start"]:
        page = get(server, "logs/abc/lines", before=page["start"], limit=70)
        backwards[:0] = texts(page)
    page, forwards = {"end": "0-0-0", "at_end": False}, []
    while not page["at_end"]:
        page = get(server, "logs/abc/lines", after=page["end"], limit=70)
        forwards += texts(page)
    assert forwards == backwards == expected


def test_search_and_count_ignore_case_and_keep_spaces(server):
    HandMadeLog().write("an Error\nerror\nfine")
    assert texts(get(server, "logs/abc/search", q="ERROR")) == ["an Error", "error"]
    assert get(server, "logs/abc/count", q=" error")["count"] == 1


def test_download_is_every_part_as_stored(server):
    made = numbered(300, max_bytes=4000)
    response = server.http.get(f"{API}/logs/abc/download")
    assert response.content == b"".join(made.reader.chunks())
    assert response.headers["Content-Type"].startswith("text/plain")


@pytest.mark.parametrize(
    ("runner", "name", "header"),
    [
        ("kernel", "/home/ada/my run.ipynb", 'filename="my-run_{}.log"'),
        ("local", "/usr/bin/python 'a/fit.py' --lr=0.1", 'filename="python-fit.py-lr-0.1_{}.log"'),
        ("script", '日"\r\n;', "filename*=utf-8''%E6%97%A5_{}.log"),
        ("local", "x" * 999, f'filename="{"x" * 50}_{{}}.log"'),
        ("local", "", 'filename="abc_{}.log"'),
    ],
)
def test_a_download_is_named_by_run_and_date(server, runner, name, header):
    numbered(1, runner=runner, name=name, created=datetime(2026, 3, 2, 18, 4, 11).timestamp())
    named = server.http.get(f"{API}/logs/abc/download").headers["Content-Disposition"]
    assert named == f"attachment; {header.format('2026-03-02_18-04-11')}"


@pytest.mark.parametrize(
    ("harm", "words"),
    [
        (os.unlink, "The log is no longer at {}."),
        (lambda path: os.truncate(path, 0), "{} has been cut"),
    ],
)
def test_a_log_that_has_gone_is_not_downloaded_as_an_empty_one(server, harm, words):
    made = numbered(1, last_output=1.0)
    made.finish()
    harm(made.path)
    response = server.http.get(f"{API}/logs/abc/download")
    assert response.status_code == 409
    assert words.format(made.path) in response.json()["message"]
    HandMadeLog("silent")
    assert server.http.get(f"{API}/logs/silent/download").raise_for_status().content == b""


def test_a_download_that_fails_midway_does_not_pass_for_complete(server):
    second_part = numbered(300, max_bytes=4000).reader.files()[1]
    os.unlink(second_part)
    os.mkdir(second_part)
    with pytest.raises(httpx.RemoteProtocolError):
        server.http.get(f"{API}/logs/abc/download")


def test_stop_ends_a_job_and_refuses_a_session(server):
    job = cl.submit([sys.executable, "-c", "import time; time.sleep(600)"])
    server.http.post(f"{API}/logs/{job.id}/stop").raise_for_status()
    assert job.wait(60) == "STOPPED"

    HandMadeLog()
    refusal = server.http.post(f"{API}/logs/abc/stop")
    assert refusal.status_code == 409
    assert "Only jobs" in refusal.json()["message"]


def test_follow_streams_as_lines_come_and_resumes_from_a_cursor(server):
    made = numbered(2)
    with server.http.stream("GET", f"{API}/logs/abc/follow") as response:
        events = (json.loads(line) for line in response.iter_lines())
        assert next(each for each in events if each["event"] == "status")["log"]["id"] == "abc"
        made.write("line 2")
        last = next(each for each in events if each["event"] == "line")
        assert last["text"] == "line 2"

    made.write("line 3")
    made.finish(cl.Status.FAILED, exit_code=3)
    rest = server.http.get(f"{API}/logs/abc/follow", params={"after": last["cursor"]})
    *lines, end = map(json.loads, rest.text.splitlines())
    assert [line["text"] for line in lines] == ["line 3", "end"]
    assert (end["event"], end["log"]["status"], end["log"]["exit_code"]) == ("end", "FAILED", 3)


def test_follow_reports_a_lost_recorder_as_lost(server):
    numbered(1).lose_recorder()
    end = json.loads(server.http.get(f"{API}/logs/abc/follow").text.splitlines()[-1])
    assert (end["event"], end["log"]["status"]) == ("end", "LOST")


def test_too_many_streams_are_refused_until_one_closes(server):
    numbered(1)
    url = f"{server.url}{API}/logs/abc/follow"
    unlimited = httpx.Limits(max_connections=None)
    with httpx.Client(headers=server.http.headers, limits=unlimited, timeout=60) as client:

        def follow():
            return client.send(client.build_request("GET", url), stream=True)

        streams = [follow() for _ in range(MAX_FOLLOWERS + 1)]
        assert [each.status_code for each in streams[-2:]] == [200, 429]
        assert texts(get(server, "logs/abc/lines")) == ["line 0"]
        streams[0].close()
        wait_until(lambda: follow().status_code == 200)


def test_the_documented_curl_commands_work(server):
    job = cl.submit([sys.executable, "-c", "print('an error')"])
    job.wait(60)
    manual = (CHECKOUT / "docs/http-api.md").read_text()
    commands = [line for line in manual.splitlines() if line.startswith("curl ")]
    env = os.environ | {"API": f"{server.url}{API}", "TOKEN": server.token, "ID": job.id}
    assert commands
    for command in commands:
        line = f"{command} --fail --noproxy '*'"
        assert subprocess.run(line, shell=True, env=env, capture_output=True).returncode == 0, line


def test_a_read_that_hangs_does_not_hold_up_the_server(server):
    numbered(1)
    os.mkfifo(hung := server.state / "records/hung.json")
    with (
        subprocess.Popen(
            [
                "curl",
                "-sf",
                "--noproxy",
                "*",
                f"{server.url}{API}/logs/hung/lines?token={server.token}",
            ],
            stdout=subprocess.DEVNULL,
        ),
        hung.open("w"),
    ):  # Returns once the server has opened its end, where it then waits.
        assert server.http.get("api/status").is_success
        assert texts(get(server, "logs/abc/lines")) == ["line 0"]
        hung.unlink()  # An empty record is read again, which would wait for ever.


@pytest.mark.parametrize(
    ("route", "code", "words"),
    [
        ("logs/nothing", 404, "no log with the id 'nothing'"),
        ("logs/..%2Frecords%2Fabc/lines", 404, "no log with the id"),
        ("logs/console_abc.log/download", 404, "no log with the id"),
        ("logs/100%25s/follow", 404, "'100%s'"),
        ("logs?type=cat", 400, "`session` or `job`"),
        ("logs/abc/lines?after=7", 400, "not a cursor"),
        ("logs/abc/follow?after=7", 400, "not a cursor"),
        ("logs/abc/lines?after=0-0-0&before=0-0-0", 400, "not both"),
        ("logs/abc/lines?limit=-1", 400, "whole number"),
        ("logs/abc/lines?limit=5001", 400, "0 to 5000"),
        ("logs/abc/lines?skip=maybe", 400, "`false` or `true`"),
        ("logs/abc/search", 400, "`q`"),
        ("logs/abc/search?q=a&limit=0", 400, "at least one"),
        ("logs/abc/search?q=a%0Ab", 400, "one line"),
        (f"logs/abc/count?q={'a' * 501}", 400, "1 to 500"),
    ],
)
def test_bad_requests_are_told_what_is_wrong(server, route, code, words):
    numbered(1)
    response = server.http.get(f"{API}/{route}")
    assert response.status_code == code
    assert words in response.json()["message"]


@pytest.mark.parametrize("route", ["lines", "download", "follow"])
def test_an_unreadable_log_is_an_error_with_its_cause(server, route):
    HandMadeLog().path.mkdir()
    response = server.http.get(f"{API}/logs/abc/{route}")
    assert response.status_code == 409
    assert "not a regular file" in response.json()["message"]
