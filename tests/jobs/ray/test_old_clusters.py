"""What we do where a cluster lacks something, against a stand-in for its dashboard."""

import shutil

import pytest
from jobs.helpers import assert_one_line_error, files_holding, kill_recorder, record, wait_for_text
from jobs.ray.gateway import self_signed
from jobs.ray.old_cluster import OldCluster
from support import wait_until
from support.cli import cli, start_cli

import ipy_consolelog as cl
from ipy_consolelog._jobs.ray import options as ray

SELECTOR = ("--entrypoint-label-selector", '{"zone": "a"}')


@pytest.fixture
def old():
    with OldCluster("1.9.2") as cluster:
        yield cluster


def test_a_cluster_that_cannot_stream_is_polled_and_says_so_once(old):
    old.log = b"one\n"
    with start_cli("submit", "--address", old.url, "--", "python", "a b.py") as tail:
        assert tail.stdout.readline() == "one\n"
        old.log += b"one\nlast"
        old.status = "SUCCEEDED"
        out, err = tail.communicate()
    assert (out, tail.returncode) == ("one\nlast\n", 0)
    assert err.count("(Ray 1.9.2) cannot stream") == 1
    (body,) = old.submissions.values()
    assert body["entrypoint"] == "python 'a b.py'"
    assert body["runtime_env"]["env_vars"]["PYTHONUNBUFFERED"] == "1"
    info = cl.list_logs()[0].info()
    assert (info["command"], info["cwd"], info["python"]) == (["python", "a b.py"], None, None)


def test_an_option_that_the_cluster_lacks_is_refused(old):
    result = cli("submit", "--address", old.url, "--entrypoint-num-gpus", "1", "true")
    assert_one_line_error(result, "entrypoint_num_gpus needs Ray 2.2", "1.9.2")
    with OldCluster("2.53.0") as newer:
        result = cli("submit", "--address", newer.url, *SELECTOR, "true")
    assert_one_line_error(result, "entrypoint_label_selector needs Ray 2.54", "2.53.0")
    assert old.submissions == newer.submissions == {}
    assert_one_line_error(cli("list", "--address", old.url), "needs Ray 2.0", "1.9.2")


def test_nobody_waits_for_a_running_jobs_log_that_ray_cannot_read(old):
    old.submissions["theirs"], old.log_is_readable = {}, False
    result = cli("logs", "theirs", "--address", old.url)
    assert (result.stdout, "UnicodeDecodeError" in result.stderr) == ("", True)


def test_a_server_without_the_jobs_api_is_refused(old):
    assert_one_line_error(cli("submit", "--address", f"{old.url}/x", "true"), "no Ray Jobs API")


def test_status_bytes_are_taken_out_of_a_framed_log():
    with OldCluster("2.9.3") as cluster:
        cluster.log = b"".join(b"%d\n" % (number % 2) for number in range(100_000))
        job = cl.submit("true", address=cluster.url)
        job.stop()
        assert job.wait() is cl.Status.STOPPED
        assert job.log.read().encode() == cluster.log


@pytest.mark.parametrize("release", ["1.9.2", "2.9.3"])
def test_a_log_that_cannot_be_read_to_its_end_says_so(release):
    with OldCluster(release) as cluster:
        cluster.log = b"early\n"
        job = cl.submit("true", address=cluster.url)
        wait_for_text(job, "early")
        cluster.log_is_readable, cluster.status = False, "SUCCEEDED"
        assert job.wait() is cl.Status.SUCCEEDED
    assert [line.kind for line in job.log.follow()] == ["out", "log"]
    assert "may be incomplete" in record(job).message


def test_a_job_that_the_cluster_forgets_is_lost_and_its_log_stays(old):
    old.log = b"early\n"
    job = cl.submit("true", address=old.url)
    wait_for_text(job, "early")
    old.submissions.clear()
    assert job.wait() is cl.Status.LOST
    assert cl.get_job(job.id, old.url).log.read() == "early\n"
    assert job.status() is cl.Status.LOST


def test_a_dead_mirrors_copy_is_kept_when_rays_cannot_be_read(old):
    old.log = b"early\n"
    job = cl.submit("true", address=old.url)
    wait_for_text(job, "early")
    kill_recorder(job)
    old.log_is_readable = False
    assert cl.get_job(job.id).log.read() == "early\n"
    assert "UnicodeDecodeError" in record(job).message
    old.log_is_readable, old.log, old.status = True, b"early\nlate\n", "FAILED"
    old.message = "Job failed due to an application error, last available logs:\nlate"
    assert cl.get_job(job.id).wait() is cl.Status.FAILED
    assert job.log.read() == "early\nlate\n"


def test_the_log_outlives_the_cluster(monkeypatch):
    monkeypatch.setattr(ray, "PATIENCE_SECONDS", 0.1)
    with OldCluster("1.9.2") as cluster:
        cluster.log = b"early\nhalf"
        job = cl.submit("true", address=cluster.url)
        wait_for_text(job, "half")
    assert job.wait() is cl.Status.LOST
    result = cli("logs", "-f", job.id)
    assert (result.stdout, result.returncode) == ("early\nhalf\n", 1)


def test_an_id_that_names_a_job_on_another_cluster_is_refused(old):
    cl.submit("true", address=old.url, submission_id="x")
    with OldCluster("1.9.2") as other:
        other.submissions["x"] = {}
        with pytest.raises(cl.ConsoleLogError, match="belongs to another job"):
            cl.get_job("x", other.url)


def test_headers_and_logins_are_sent_but_not_stored_and_an_unwanted_token_is_not_sent(
    old, monkeypatch, state_home
):
    monkeypatch.setenv("RAY_AUTH_TOKEN", "for-another-cluster")
    monkeypatch.setenv("RAY_JOB_HEADERS", '{"Cookie": "session=cookie-value"}')
    old.log, old.status = b"session=cookie-value\n", "SUCCEEDED"
    cl.submit("true", address=old.url.replace("//", "//me:my-password@")).wait()
    for headers in old.headers_seen:
        assert headers["Cookie"] == "session=cookie-value"
        assert headers["Authorization"].startswith("Basic ")
        assert "for-another-cluster" not in str(headers)
    assert files_holding("cookie-value", state_home) == []
    assert files_holding("my-password", state_home) == []


@pytest.mark.slow
def test_certificates_are_checked_as_verify_says(tmp_path):
    if not shutil.which("openssl"):
        pytest.skip("needs the openssl command")
    tls = self_signed(tmp_path)
    with OldCluster("1.9.2", tls) as cluster:
        with pytest.raises(cl.ConsoleLogError, match="certificate is not trusted"):
            cl.submit("true", address=cluster.url)
        cl.submit("true", address=cluster.url, verify=False)
        job = cl.submit("true", address=cluster.url, verify="cert.pem")
        kill_recorder(job)
        cl.get_job(job.id)  # It remembers the bundle.
        wait_until(lambda: job.status() is cl.Status.RUNNING)
