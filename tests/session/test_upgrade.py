"""A session that the last release is recording, read by today's code."""

import pytest
from support import wait_until
from support.hosts import ON, PipeScriptHost
from support.logs import records

import ipy_consolelog as cl


@pytest.mark.slow
def test_a_released_recorder_is_followed_through_a_restart_to_its_end(released):
    with PipeScriptHost(PYTHONPATH=str(released), **ON) as host:
        host.run("print(ipy_consolelog.__file__, flush=True)")
        (log,) = cl.list_logs()
        lines = log.follow()
        assert next(lines).text.startswith(str(released))
        host.run(f"os.kill({records()[0]['recorder_pid']}, 9)")
        assert "restarted" in next(lines).text
        assert log.status() is cl.Status.RUNNING
        host.run("print('after', flush=True); ipy_consolelog.stop()")
        assert [line.text for line in lines] == ["after"]
        wait_until(lambda: log.status() is cl.Status.STOPPED)
