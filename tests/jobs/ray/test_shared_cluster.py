"""Jobs that someone else submitted: the first look at one, and the list of all."""

import json
import re
from datetime import datetime
from types import SimpleNamespace

import pytest
from jobs.helpers import after_begin, printed, record, wait_for_text
from support import wait_until
from support.cli import cli, cli_here, start_cli, waits_for
from support.kernel import Kernel

import ipy_consolelog as cl
from ipy_consolelog._jobs.api import find_job

pytestmark = pytest.mark.ray

LINES = [f"line {number:08d} of the log" for number in range(1, 200_001)]
PRINTS = "echo begin; seq -f 'line %08g of the log' 200000"
PASSWORD = "--password=hunter2-hunter2"


@pytest.fixture(scope="module")
def theirs(shared_cluster, tmp_path_factory):
    """The ids of a job that has failed, and of a later one that runs on. Both have printed."""
    go = tmp_path_factory.mktemp("theirs") / "go"
    failed = shared_cluster.submit(f"{PRINTS}; exit 7")
    running = shared_cluster.submit(f"{PRINTS}; touch {go}.printed; {waits_for(go)} # {PASSWORD}")
    wait_until(go.with_suffix(".printed").exists)
    shared_cluster.wait_for_end(failed)
    yield SimpleNamespace(failed=failed, running=running)
    go.touch()


def milliseconds(text):
    return pytest.approx(datetime.fromisoformat(text).timestamp() * 1000, abs=2)


def test_the_first_logs_gives_the_whole_log(cluster, theirs):
    for job_id in (theirs.failed, theirs.running):
        result = cli("logs", job_id, "--address", cluster.url)
        assert (after_begin(result.stdout) == LINES, result.returncode) == (True, 0)


def test_the_first_status_gives_the_truth_and_names_the_cluster(cluster, theirs):
    info = json.loads(cli_here("status", theirs.failed, "--address", cluster.url, "--json").stdout)
    assert (info["status"], info["exit_code"], info["host"]) == ("FAILED", 7, cluster.url)
    rays = cluster.wait_for_end(theirs.failed)
    assert rays["start_time"] == milliseconds(info["created"])
    assert rays["end_time"] == milliseconds(info["ended"])
    rows = dict(
        line.split(":", 1) for line in cli_here("status", theirs.failed).stdout.splitlines()
    )
    assert rows["cluster"].strip() == cluster.url
    assert "host" not in rows


def test_the_first_get_job_has_caught_up(cluster, theirs):
    job = cl.get_job(theirs.failed, cluster.url)
    assert (job.status(), job.exit_code, printed(job) == LINES) == (cl.Status.FAILED, 7, True)
    job = cl.get_job(theirs.running, cluster.url)
    assert (job.status(), printed(job) == LINES) == (cl.Status.RUNNING, True)
    assert job.info()["message"] == ""


@pytest.mark.parametrize(
    ("which", "message"),
    [("failed", "ended as FAILED; its log is still being"), ("running", "so far is still")],
)
def test_a_look_over_a_slow_link_says_what_is_known_and_waits(proxy, theirs, which, message):
    job_id = getattr(theirs, which)
    proxy.bytes_a_second = 20_000
    job = find_job(job_id, proxy.url)
    wait_for_text(job, LINES[0])
    assert message in record(job).message
    with start_cli("logs", job_id) as look:
        proxy.bytes_a_second = 3_000_000
        assert (after_begin(look.communicate()[0]) == LINES) is True


def test_a_log_arrives_though_no_one_read_can_bring_half_of_it(proxy, theirs):
    proxy.read_limits += [2_300_000] * 1000
    job = cl.get_job(theirs.failed, proxy.url)
    assert (job.wait(), printed(job) == LINES) == (cl.Status.FAILED, True)
    assert sum("lines=-1" in request for request in proxy.requests) == 1


def test_list_shows_the_clusters_jobs_and_copies_none(cluster, proxy, theirs):
    def listed(*options):
        jobs = json.loads(cli_here("list", "--address", proxy.url, "--json", *options).stdout)
        return {each["id"]: each for each in jobs}

    jobs = listed()
    assert list(jobs)[:2] == [theirs.running, theirs.failed]
    failed = jobs[theirs.failed]
    assert (failed["status"], failed["exit_code"], failed["size"]) == ("FAILED", 7, None)
    assert cluster.wait_for_end(theirs.failed)["end_time"] == milliseconds(failed["ended"])
    assert "hunter2" not in str(jobs)
    assert list(listed("--failed", "--name", "SEQ -F", "-n", "1")) == [theirs.failed]
    assert list(listed("--running", "-n", "1")) == [theirs.running]
    assert theirs.failed not in listed("--since", "0s")
    assert not any("/logs" in request for request in proxy.requests)
    assert cl.list_logs() == []

    pending = {"entrypoint_resources": {"absent": 1}}
    ours = cl.submit("true", name="lr-0.1", address=cluster.url, **pending)
    assert listed("--name", "lr-0.1")[ours.id]["path"] == str(ours.log.path)
    assert listed("--here") == {}


def test_the_magic_lists_them_too(cluster, theirs):
    with Kernel() as kernel:
        kernel.run("%load_ext ipy_consolelog")
        table = kernel.run(f"%consolelog list --failed --address {cluster.url}").text
    assert re.search(rf"{theirs.failed} +FAILED \(7\) ", table)
    assert theirs.running not in table


def test_a_log_is_asked_for_in_the_way_that_past_jobs_do_not_slow(proxy, theirs):
    """By a submission id, the dashboard lists every job that it has ever run."""
    cl.get_job(theirs.failed, proxy.url).wait()
    (request,) = (each for each in proxy.requests if "/logs/" in each)
    assert ("filename=" in request, "submission_id=" in request) == (True, False)


@pytest.mark.long
@pytest.mark.timeout(900)
@pytest.mark.parametrize(("speed", "is_cut"), [(1_000_000, False), (200_000, True)])
def test_80_megabytes_arrive_over_a_slow_link(cluster, proxy, speed, is_cut):
    """The slower one outlasts the 300 s after which the dashboard cuts any answer."""
    job_id = cluster.submit(f"echo begin; yes {'x' * 99} | head -n 800000")
    cluster.wait_for_end(job_id)
    proxy.bytes_a_second = speed
    job = find_job(job_id, proxy.url)
    assert job.wait() is cl.Status.SUCCEEDED
    assert (printed(job) == ["x" * 99] * 800_000) is True
    assert (len([each for each in proxy.requests if "/logs/" in each]) > 1) is is_cut
