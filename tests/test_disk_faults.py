"""Whatever befalls its disk, a log is either whole or known by every reader to be incomplete."""

import contextlib
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import child_env, processes_using, wait_until
from support.cli import CLI, cli_here, start_cli
from support.disks import Disks, leased
from support.hosts import ON, run_script
from support.logs import log_files, records, wait_for_marker
from support.readers import why_incomplete

import ipy_consolelog as cl
from ipy_consolelog._journal.disk import DISK_WAIT_VARIABLE
from ipy_consolelog._store import paths
from ipy_consolelog._store.queries import listing
from ipy_consolelog._store.runs import liveness
from ipy_consolelog._store.runs import records as status_records

STEPS, LINES = 4, 100  # Each step is more than a part holds.
PROGRAM = f"""
import ipy_consolelog.auto, sys
for step in range({STEPS}):
    open(f"{{sys.argv[1]}}/go{{step}}").read()
    print(*(f"line {{step * {LINES} + n}}" for n in range({LINES})), sep="\\n", flush=True)
sys.exit(3)
"""
EXIT = STEPS  # The moment after the last step.


@pytest.fixture(autouse=True)
def short_wait_for_the_disk(monkeypatch):
    monkeypatch.setenv(DISK_WAIT_VARIABLE, "5")


@pytest.fixture
def disks():
    with Disks() as made:
        yield made


class Trial:
    """A run that a fault strikes before one of its steps, until a later one or for good."""

    def __init__(self, disks, name, is_job, fault, start, end):
        self.label = f"{name}: job={is_job}, {fault} from {start} to {end}"
        self.fault, self.is_mended = fault, end is not None
        self.faults = contextlib.ExitStack()
        disk = disks.new(name)
        self.home = disk / "state"
        self.env = {
            "IPY_CONSOLELOG_HOME": str(self.home),
            "IPY_CONSOLELOG_DIRECTORY": str(disk / "logs"),
            "IPY_CONSOLELOG_MAX_BYTES": "4 KB",
            "IPY_CONSOLELOG_MAX_PARTS": "0",
        }
        os.environ["IPY_CONSOLELOG_HOME"] = str(self.home)
        gates = Path(f"{name}-gates").absolute()
        gates.mkdir()
        for step in range(STEPS):
            os.mkfifo(gates / f"go{step}")
        command = [sys.executable, "program.py", str(gates)]
        if is_job:
            command = [*CLI, "submit", "--no-wait", "--", *command]
        env = child_env(**self.env, **ON)
        with subprocess.Popen(
            command, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE
        ) as run:
            self.record = wait_until(lambda: [each for each in listing.load_all() if each.pid])[0]
            for moment in range(EXIT + 1):
                if moment == EXIT:
                    run.communicate()
                if moment == start:
                    self.faults.enter_context(self._strike(disks, disk))
                if moment == end:
                    self.faults.close()
                if moment < EXIT:
                    (gates / f"go{moment}").write_text("")
        assert run.returncode == (0 if is_job else 3), self.label

    def _strike(self, disks, disk):
        path = self.record.path
        if self.fault == "stalled":
            return wait_until(lambda: self._lease_next_part(path))
        if self.fault == "deleted":
            shutil.rmtree(os.path.dirname(path), ignore_errors=True)
            return contextlib.nullcontext()
        return disks.full(disk) if self.fault == "full" else disks.read_only(disk)

    @staticmethod
    def _lease_next_part(path):
        part = Path(paths.part_path(path, max(paths.existing_parts(path), default=-1) + 1))
        part.touch()
        with contextlib.suppress(BlockingIOError), contextlib.ExitStack() as lease:
            lease.enter_context(leased(part))  # Unless the recorder has just opened it.
            return lease.pop_all()

    def check(self):
        os.environ["IPY_CONSOLELOG_HOME"] = str(self.home)
        if self.fault == "stalled":
            self.faults.close()
        wait_until(lambda: not processes_using(self.home), what=self.label)
        log = cl.open_log(self.record.id)
        lines = [line.text for line in log.follow() if line.kind == "out"]
        is_whole = lines == [f"line {n}" for n in range(STEPS * LINES)]
        why = why_incomplete(log.id)
        assert is_whole or why, self.label
        assert len(lines) == len(set(lines)), self.label
        if self.fault == "stalled":
            assert (is_whole, why) == (True, None), self.label
        # On a disk that takes no write at all, nothing can tell how it ended.
        if self.fault != "read-only" or log.status() is not cl.Status.LOST:
            assert (log.status(), log.info()["exit_code"]) == (cl.Status.FAILED, 3), self.label
        return is_whole


@pytest.mark.slow
def test_faults_at_random_moments(disks):
    Path("program.py").write_text(PROGRAM)
    chance, trials = random.Random(1), []
    for fault in ("full", "stalled", "read-only", "deleted"):
        for is_job in (False, True):
            start = chance.randrange(STEPS - 1)
            spans = [(start, chance.randrange(start + 1, EXIT + 1))]
            spans.append((chance.choice([STEPS - 1, STEPS - 1, EXIT]), None))
            for span in spans:
                trials.append(Trial(disks, f"disk{len(trials)}", is_job, fault, *span))
    # Only now, so that the recorders wait for their disks side by side.
    assert {trial.check() for trial in trials} == {True, False}


@pytest.mark.slow
def test_a_disk_that_is_still_full_at_the_end_is_named_and_the_status_is_true(disks):
    disk = disks.new("disk")
    code = "for n in range(30_000): print('line', n)"
    limited = 'ulimit -f 64; exec "$@"'
    submit = [*CLI, "submit", "--no-wait", "--submission-id", "limited", "--"]
    subprocess.run(
        ["sh", "-c", limited, "sh", *submit, sys.executable, "-c", code], env=child_env()
    )
    keep_all = {"IPY_CONSOLELOG_MAX_PARTS": "0"}  # Or the log would never fill its disk.
    result = run_script(code, IPY_CONSOLELOG_DIRECTORY=str(disk), **keep_all, **ON)
    assert (result.returncode, result.stdout.count("line")) == (0, 30_000)
    script = records()[-1]["id"]
    for log_id, cause in ((script, f"{disk}: No space left on device"), ("limited", "too large")):
        lines = list(cl.open_log(log_id).follow())
        assert cause in why_incomplete(log_id)
        assert lines[-1].text.startswith("[consolelog: incomplete]")
        assert cl.open_log(log_id).status() is cl.Status.SUCCEEDED
        assert cli_here("logs", "-f", log_id).returncode == 0
    assert cl.get_job("limited").info()["incomplete"]


def test_following_waits_for_the_last_line_on_a_stalled_disk():
    Path("script.py").write_text("import ipy_consolelog.auto\ninput()\nprint('last words')")
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "script.py"], env=child_env(**ON), **pipes) as script:
        (record,) = wait_until(records)
        Path(record["path"]).touch()
        log = cl.open_log(record["id"])
        with leased(record["path"]):
            script.communicate(b"\n")
            wait_until(lambda: log.status() is cl.Status.SUCCEEDED)
            assert "not responding" in log.info()["incomplete"]
            follower = start_cli("logs", "-f", log.id)
            assert "not responding" in follower.stderr.readline()
    out, err = follower.communicate()
    assert out.startswith("last words\n")
    assert "incomplete" not in err
    assert why_incomplete(log.id) is None


@pytest.mark.slow
def test_a_record_is_retried_and_failing_that_the_logs_last_line_counts(disks, monkeypatch):
    disk = disks.new("disk")
    monkeypatch.setenv("IPY_CONSOLELOG_HOME", str(disk))
    os.mkfifo("go")
    for is_mended in (True, False):
        job = cl.submit("echo begun; cat go; exit 7")
        wait_until(job.log.read)
        with disks.read_only(disk):
            Path("go").write_text("")
            wait_for_marker("end", job.log.path.parent)
            if not is_mended:
                job.wait()
        assert (job.wait(), job.exit_code) == (cl.Status.FAILED, 7)
        assert (str(disk) in job.info()["message"]) != is_mended
        assert why_incomplete(job.id) is None
    wait_until(lambda: not processes_using(disk))


DAMAGES = {
    "no longer at": lambda files: [file.unlink() for file in files],
    "has been cut": lambda files: files[-1].write_bytes(files[-1].read_bytes()[:-200]),
    "cut or deleted": lambda files: files[1].unlink(),
    "Part of the log": lambda files: [file.write_text("") for file in files],
}


@pytest.mark.parametrize("is_old", [False, True])
def test_a_log_that_is_damaged_after_its_end(is_old):
    run_script("for n in range(300): print(n)", IPY_CONSOLELOG_MAX_BYTES="4 KB", **ON)
    (log,) = cl.list_logs()
    list(log.follow())
    if is_old:
        record = liveness.load(log.id)
        record.written = None
        status_records.save(record)
    whole = {file: file.read_bytes() for file in log_files()}
    for cause, damage in DAMAGES.items():
        assert why_incomplete(log.id) is None
        damage(list(whole))
        assert cause in why_incomplete(log.id)
        assert log.read().endswith(f"[consolelog: incomplete] {why_incomplete(log.id)}\n")
        assert log.status() is cl.Status.SUCCEEDED
        for file, data in whole.items():
            file.write_bytes(data)


def test_parts_deleted_by_rotation_are_a_loss_even_for_a_copy_with_no_record():
    limits = {"IPY_CONSOLELOG_MAX_BYTES": "4 KB", "IPY_CONSOLELOG_MAX_PARTS": "2"}
    run_script("for n in range(900): print(n)", **limits, **ON)
    (log,) = cl.list_logs()
    assert [line.text for line in log.follow()][-1] == "899"
    assert why_incomplete(log.id) == "Older parts were deleted, as max_parts asks."
    os.unlink(paths.record_path(log.id))
    assert "max_parts" in cl.open_log(log.path).info()["incomplete"]


def test_a_log_goes_on_in_its_renamed_folder():
    result = run_script(
        """
        import os, ipy_consolelog as cl
        log = cl.start(directory="a/logs", max_bytes="4 KB")
        while not os.path.exists(log.info()["path"]):
            print("before"); log.read()
        os.rename("a", "b")
        print(*range(200), sep="\\n")
        cl.stop()
        assert log.path.parent.parent.name == "b"
        """,
        auto=False,
    )
    assert (result.returncode, result.stderr, os.path.exists("a")) == (0, "", False)
    (log,) = cl.list_logs()
    assert log.read().split() == ["before", *map(str, range(200))]
    assert why_incomplete(log.id) is None

    os.rename("b", "c")
    assert why_incomplete(log.id) == f"The log is no longer at {log.path}."
    found = cl.open_log(log_files("c/logs")[0]).info()
    assert (found["incomplete"], found["created"]) == (None, log.info()["created"])
