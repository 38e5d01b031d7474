"""The routes by which the viewer finds a run and its notebook."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.handmade import HandMadeLog

from ipy_consolelog._store.logs.matching import Matcher
from ipy_consolelog._store.queries import search
from ipy_consolelog._store.queries.listing import ALL
from ipy_consolelog._ui.server import runs

API = "consolelog/api/v1"


def test_a_search_that_runs_out_of_time_goes_on_from_the_middle_of_a_log(monkeypatch):
    HandMadeLog("older", created=1).write("needle 0")
    HandMadeLog("long").write("\n".join(["needle 1", *["hay" * 99] * 2000, "needle 2"]))
    monkeypatch.setattr(runs, "_SEARCH_SECONDS", -1)
    answers = [{"next": None, "runs": [], "searched": 0}]
    while len(answers) == 1 or answers[-1]["next"]:
        steps = search.in_all_logs(ALL, Matcher("needle"), answers[-1]["next"])
        answers.append(runs._search_runs(steps, "needle", 50))
    found = [match["text"] for each in answers for run in each["runs"] for match in run["matches"]]
    assert found == ["needle 1", "needle 2", "needle 0"]
    assert len(answers) > 6
    assert sum(each["searched"] for each in answers) == 2


def test_a_search_that_hangs_holds_up_neither_the_server_nor_an_open_log(server):
    HandMadeLog().write("line 0")
    os.mkfifo(hung := server.state / "records/hung.json")
    with ThreadPoolExecutor() as pool:
        searching = pool.submit(server.http.get, f"{API}/_runs?q=line")
        with hung.open("w"):  # Returns once the server has opened its end, where it then waits.
            assert server.http.get("api/status").is_success
            assert server.http.get(f"{API}/logs/abc/lines").is_success
            assert not searching.done()
            hung.unlink()
        assert [run["id"] for run in searching.result().json()["runs"]] == ["abc"]


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("since=soon", "Write 2h"),
        ("failed=maybe", "`false` or `true`"),
        ("q=a%0Ab", "one line"),
        ("after=7", "not a place"),
        ("q=a&after=1.0:abc/7", "not a cursor"),
    ],
)
def test_a_bad_request_is_told_what_is_wrong(server, query, words):
    response = server.http.get(f"{API}/_runs?{query}")
    assert response.is_client_error
    assert words in response.json()["message"]


def test_a_notebook_has_a_link_only_if_jupyter_can_open_it(server, tmp_path):
    inside, outside = server.root / "linked.ipynb", tmp_path / "linked.ipynb"
    inside.touch()
    outside.touch()
    for path, url in (
        (inside, "/lab/tree/linked.ipynb"),
        (outside, ""),
        (server.root / "no.ipynb", ""),
    ):
        HandMadeLog(runner="kernel", kernel_id="linked", name=str(path))
        assert server.http.get(f"{API}/logs/abc/_notebook").json()["url"] == url
