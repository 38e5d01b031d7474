"""Jobs that an earlier release started, and whose recorders still run its code."""

import subprocess

import psutil
import pytest
from jobs.helpers import is_gone, kill_recorder, python, record, wait_for_text
from jobs.ray.old_cluster import OldCluster
from support import child_env, wait_until
from support.cli import waits_for
from support.releases import RELEASED_COMMITS, unpack_release

import ipy_consolelog as cl


@pytest.fixture(scope="module", params=RELEASED_COMMITS)
def released(request, tmp_path_factory):
    return unpack_release(request.param, tmp_path_factory.mktemp("released"))


@pytest.fixture
def submit_as_released(released):
    def submit(command, address=None):
        source = f"""
import ipy_consolelog as cl
print(cl.submit({command!r}, address={address!r}).id)
"""
        env = child_env(PYTHONPATH=str(released))
        job = cl.get_job(subprocess.check_output(python(source), env=env, text=True).strip())
        assert str(released) in psutil.Process(record(job).recorder_pid).cmdline()
        return job

    return submit


def test_a_local_job_can_be_followed_and_stopped(submit_as_released, tmp_path):
    job = submit_as_released(f"echo before; {waits_for('go')}; echo after; sleep 600")
    lines = job.log.follow()
    assert next(lines).text == "before"
    assert [(log.id, log.status()) for log in cl.list_logs()] == [(job.id, cl.Status.RUNNING)]
    (tmp_path / "go").touch()
    assert next(lines).text == "after"
    job.stop()
    assert list(lines) == []
    assert job.status() is cl.Status.STOPPED


def test_a_lost_local_job_can_be_stopped(submit_as_released):
    job = submit_as_released("sleep 600")
    kill_recorder(job)
    job.stop()
    wait_until(lambda: is_gone(record(job).pid))


def test_a_ray_job_can_be_followed_and_stopped(submit_as_released):
    with OldCluster("2.9.3") as cluster:
        cluster.log = b"before\n"
        job = submit_as_released("true", cluster.url)
        lines = job.log.follow()
        assert next(lines).text == "before"
        cluster.log += b"after\n"
        cl.get_job(job.id, cluster.url).stop()
        assert [line.text for line in lines] == ["after"]
        assert job.status() is cl.Status.STOPPED


def test_a_lost_ray_job_resumes_where_it_left_off(submit_as_released):
    with OldCluster("1.9.2") as cluster:
        cluster.log = b"one\nhalf"
        job = submit_as_released("true", cluster.url)
        wait_for_text(job, "half")
        submissions, cluster.submissions = cluster.submissions, {}
        assert job.wait() is cl.Status.LOST
        cluster.submissions, cluster.status = submissions, "SUCCEEDED"
        cluster.log += b" and whole\n"
        assert cl.get_job(job.id).wait() is cl.Status.SUCCEEDED
    assert job.log.read() == "one\nhalf\nhalf and whole\n"
