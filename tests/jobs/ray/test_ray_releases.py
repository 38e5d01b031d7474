"""Real clusters of older releases. TEST_RAY_PYTHONS lists the interpreters that have them."""

import os

import pytest
from jobs.helpers import (
    Puppet,
    after_begin,
    assert_one_line_error,
    kill_recorder,
    printed,
    wait_for_text,
)
from jobs.ray.proxy import FaultyProxy
from jobs.ray.ray_cluster import running_cluster
from support import wait_until
from support.cli import cli

import ipy_consolelog as cl
from ipy_consolelog._jobs.api import submit_python

pytestmark = [pytest.mark.ray, pytest.mark.long]

PYTHONS = list(filter(None, os.environ.get("TEST_RAY_PYTHONS", "").split(os.pathsep)))


@pytest.fixture(scope="module", params=PYTHONS)
def shared_cluster(request):
    with running_cluster(request.param) as cluster:
        yield cluster


@pytest.fixture
def release(cluster):
    text = cluster.request("GET", "/api/version").json()["ray_version"]
    return tuple(map(int, text.split(".")[:2]))


def test_submit_tails_a_job_and_says_once_if_it_must_poll(cluster, release):
    result = cli(
        "submit", "--address", cluster.url, "--", "echo begin; echo 1; sleep 1; echo 2; exit 7"
    )
    assert after_begin(result.stdout) == ["1", "2"]
    assert result.stderr.count("cannot stream") == (release < (2, 6))
    assert result.returncode == (7 if release >= (2, 8) else 1)


def test_resources_are_honoured_or_refused(cluster, release):
    result = cli("submit", "--address", cluster.url, "--entrypoint-memory", "1000000", "true")
    if release >= (2, 8):
        assert result.returncode == 0
    else:
        assert_one_line_error(result, "entrypoint_memory needs Ray 2.8")


def test_someone_elses_job_is_found_and_listed(cluster, release):
    assert cl.get_job(cluster.first_job, cluster.url).wait() is cl.Status.SUCCEEDED
    result = cli("list", "--address", cluster.url)
    if release >= (2, 0):
        assert cluster.first_job in result.stdout
    else:
        assert_one_line_error(result, "needs Ray 2.0")


def test_python_output_is_live_and_the_job_can_be_stopped(cluster):
    job = submit_python("import time; print('up'); time.sleep(600)", address=cluster.url)
    wait_for_text(job, "up\n")
    job.stop()
    assert job.wait() is cl.Status.STOPPED


def test_a_working_directory_is_uploaded(cluster, tmp_path):
    (tmp_path / "data").write_text("begin\nuploaded\n")
    job = cl.submit("cat data", address=cluster.url, cwd=tmp_path)
    assert job.wait() is cl.Status.SUCCEEDED
    assert printed(job) == ["uploaded"]


def test_a_duplicate_id_is_refused(cluster, tmp_path):
    job = cl.submit("true", address=cluster.url)
    submit = ("submit", "--address", cluster.url, "--submission-id", job.id, "true")
    assert_one_line_error(cli(*submit, IPY_CONSOLELOG_HOME=str(tmp_path)), "already taken on")
    assert job.wait() is cl.Status.SUCCEEDED


def test_no_byte_is_lost_or_added_through_cuts_and_a_killed_mirror(cluster, release, tmp_path):
    with FaultyProxy(cluster.port) as proxy:
        puppet = Puppet(tmp_path, proxy.url)
        for fault in ("cut", "stall", "cut"):
            # Ones and zeros look like the status bytes of some releases.
            puppet.say([f"{number:032b}" for number in range(50_000)])
            puppet.wait_until_mirrored()
            if release >= (2, 6):
                wait_until(lambda: proxy.streams)
                proxy.break_streams(fault)
            puppet.say(["1"])
            puppet.wait_until_mirrored()
        kill_recorder(puppet.job)
        cl.get_job(puppet.job.id)
        puppet.assert_ends_with_each_line_once()
