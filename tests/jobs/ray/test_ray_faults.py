"""A real cluster behind a bad network: no line is lost or repeated, and nothing is misreported."""

import asyncio
import time

import pytest
from jobs.helpers import Puppet, after_begin, kill_recorder, printed, record
from support import wait_until

import ipy_consolelog as cl
from ipy_consolelog._jobs.ray import options as ray
from ipy_consolelog._jobs.ray.cluster import Cluster
from ipy_consolelog._jobs.ray.log_routes import LogProtocol, RemoteLog
from ipy_consolelog._store.runs import records

pytestmark = pytest.mark.ray


def numbered(start, count):
    return [f"line {number:08d} of the log" for number in range(start, start + count)]


def break_stream(proxy, fault):
    wait_until(lambda: proxy.streams, what="a stream")
    proxy.break_streams(fault)


@pytest.mark.long
def test_lines_that_are_all_alike_survive_cuts_and_stalls(proxy, tmp_path):
    puppet = Puppet(tmp_path, proxy.url)
    for fault, count in [("cut", 7), ("stall", 1), ("cut", 90_000), ("stall", 9000), ("cut", 3)]:
        break_stream(proxy, fault)
        puppet.say(["the very same line, again"] * count)
        wait_until(lambda: "resuming" in record(puppet.job).message)
        puppet.wait_until_mirrored()
        assert puppet.job.status() is cl.Status.RUNNING
    # The job ends while its stream is stalled, and the last reads are cut short too.
    break_stream(proxy, "stall")
    proxy.read_limits += [500, 900]
    puppet.say(["the very same line, again"] * 5)
    puppet.assert_ends_with_each_line_once()
    assert proxy.read_limits == []


def test_a_long_log_resumes_near_its_end_but_only_where_that_is_safe(proxy, tmp_path):
    puppet = Puppet(tmp_path, proxy.url)
    wait_until(lambda: proxy.streams)
    block = numbered(0, 200_000)
    puppet.say(block)
    puppet.wait_until_mirrored()

    proxy.requests.clear()
    break_stream(proxy, "cut")
    puppet.say(numbered(200_000, 10))
    puppet.wait_until_mirrored()
    assert not any("lines=-1" in request for request in proxy.requests)

    # The log now ends just as our copy does, with much unseen in between.
    break_stream(proxy, "stall")
    puppet.say(block[-50_000:] + numbered(200_000, 10))
    puppet.assert_ends_with_each_line_once()


def test_a_stream_that_opens_past_our_place_starts_again(cluster, tmp_path):
    puppet = Puppet(tmp_path, cluster.url)
    puppet.say(numbered(0, 100_000))
    puppet.wait_until_mirrored()
    copy = bytearray()

    async def fall_behind_and_stream():
        client = Cluster(cluster.url, {}, verify=True)
        await client.connect(cluster.token)
        node_id = (await client.job(puppet.job.id)).node_id
        log = RemoteLog(client, puppet.job.id, node_id, LogProtocol.RAW, copy.extend)
        await log.catch_up()
        puppet.say([*numbered(100_000, 6000), "last"])
        puppet.wait_until_mirrored()
        streaming = asyncio.create_task(log.stream())
        deadline = time.monotonic() + 60
        while not copy.endswith(b"last\n"):
            assert time.monotonic() < deadline
            await asyncio.sleep(0.01)
        streaming.cancel()
        client.close_idle_sockets()

    asyncio.run(fall_behind_and_stream())
    puppet.exit()
    assert after_begin(copy.decode()) == puppet.lines


def test_a_job_is_polled_while_many_others_hold_streams(proxy, tmp_path):
    backend = {"address": proxy.url, "streamed_at": time.time()}
    for number in range(40):
        records.save(records.Record(f"other{number}", type="job", backend=backend))
    puppet = Puppet(tmp_path, proxy.url)
    stream_due = time.monotonic() + 4
    while time.monotonic() < stream_due:
        puppet.say(["alike"])
        puppet.wait_until_mirrored()
    puppet.assert_ends_with_each_line_once()
    assert not any("/stream" in request for request in proxy.requests)


def test_asking_again_resumes_after_a_long_outage_and_a_killed_mirror(proxy, tmp_path, monkeypatch):
    monkeypatch.setattr(ray, "PATIENCE_SECONDS", 1.5)
    puppet = Puppet(tmp_path, proxy.url)
    puppet.say(["alike"] * 3)
    puppet.wait_until_mirrored()
    proxy.is_down = True
    wait_until(lambda: "Lost the connection" in record(puppet.job).message)
    assert puppet.job.wait() is cl.Status.LOST
    assert printed(cl.get_job(puppet.job.id)) == ["alike"] * 3
    with pytest.raises(cl.ConsoleLogError, match="Cannot reach Ray"):
        puppet.job.stop()

    before = puppet.job.log.path.read_bytes()
    puppet.say(["alike"] * 3)
    proxy.is_down = False
    monkeypatch.setattr(ray, "PATIENCE_SECONDS", 60)
    log = cl.get_job(puppet.job.id).log
    puppet.wait_until_mirrored()
    assert printed(puppet.job) == puppet.lines
    assert log.path.read_bytes().startswith(before)

    kill_recorder(puppet.job)
    assert "outcome is unknown" in list(log.follow())[-1].text
    puppet.say(["alike"] * 100)
    assert cl.get_job(puppet.job.id).status() is cl.Status.RUNNING
    puppet.assert_ends_with_each_line_once()
    assert log == puppet.job.log
    wait_until(lambda: list(log.path.parent.iterdir()) == [log.path])


def test_a_finished_job_is_never_streamed(cluster, proxy):
    cluster.wait_for_end(cluster.first_job)
    job = cl.get_job(cluster.first_job, proxy.url)
    assert job.wait() is cl.Status.SUCCEEDED
    assert printed(job) == ["done"]
    assert not any("/stream" in request for request in proxy.requests)


@pytest.mark.long
@pytest.mark.timeout(600)
def test_the_dashboards_own_cut_after_300_seconds_goes_unnoticed(proxy, tmp_path):
    def streams_opened():
        assert record(puppet.job).message == ""
        puppet.say(["alike"])
        return sum("/logs/stream" in request for request in proxy.requests)

    puppet = Puppet(tmp_path, proxy.url)
    wait_until(lambda: streams_opened() == 2, timeout=400)
    puppet.say(["alike"] * 10)
    puppet.wait_until_mirrored()
    puppet.assert_ends_with_each_line_once()
