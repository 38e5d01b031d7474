"""A real one-node Slurm, with its own key, ports and folders.

It is the release that `tools/fetch-slurm` has unpacked, whose `bin` must come first on the PATH.
"""

import contextlib
import os
import re
import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

import psutil
from jobs.helpers import free_port, record
from support import wait_until

_CONFIGURATION = """
ClusterName=lab
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={controller_port}
SlurmdPort={node_port}
SlurmUser=root
PluginDir={plugins}
AuthInfo=socket={home}/munge.socket
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool
SlurmctldPidFile={home}/controller.pid
SlurmdPidFile={home}/node.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
ReturnToService=2
MinJobAge={remembered_seconds}
KillWait=3
MessageTimeout=4
NodeName=localhost NodeAddr=127.0.0.1 CPUs=64
PartitionName=debug Nodes=localhost Default=YES PriorityTier=1
PartitionName=urgent Nodes=localhost PriorityTier=2
"""
_ACCOUNTING = """
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=127.0.0.1
AccountingStoragePort={port}
AccountingStoragePass={home}/munge.socket
"""
_ACCOUNTING_DAEMON = """
AuthInfo=socket={home}/munge.socket
PluginDir={plugins}
DbdHost=localhost
DbdPort={port}
PidFile={home}/accounting.pid
SlurmUser=root
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StoragePort={database_port}
"""


def slurm_id(job):
    return record(job).backend["slurm_id"]


def _release_folder():
    folder = Path(shutil.which("slurmctld") or "/").parent.parent
    assert (folder / "plugins").is_dir(), "Run this through `make test-slurm`, which fetches Slurm."
    return folder


@dataclass
class SlurmCluster:
    """The daemons of one cluster, and Slurm's own commands aimed at it."""

    home: Path
    daemons: list = field(default_factory=list)

    @property
    def env(self):
        return {"SLURM_CONF": str(self.home / "slurm.conf")}

    @property
    def version(self):
        """Such as (24, 11)."""
        return tuple(map(int, self.run("sinfo", "--version").split()[1].split(".")[:2]))

    @property
    def has_other_users(self):
        """Whether another user exists and can reach Slurm's programs.

        A user namespace that was made without root has only one user.
        """
        is_reachable = all(each.stat().st_mode & 0o001 for each in _release_folder().parents)
        return is_reachable and Path("/proc/self/uid_map").read_text().split()[2] != "1"

    def start(self, *command):
        with (self.home / "output").open("ab") as sink:
            how = {"env": {"PATH": os.environ["PATH"], **self.env}, "cwd": self.home}
            self.daemons.append(psutil.Popen(command, stdout=sink, stderr=sink, **how))

    @contextlib.contextmanager
    def controller_down(self):
        controller = next(each for each in self.daemons if each.args[0] == "slurmctld")
        controller.terminate()
        controller.wait()
        yield
        self.start("slurmctld", "-D")

    def run(self, *command, **options):
        """One of Slurm's own commands, as a colleague or an administrator would run it."""
        env = {"PATH": os.environ["PATH"], **self.env}
        done = subprocess.run(command, env=env, capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def submit(self, *options, script="true", **how):
        """A job that is none of ours. Returns its id."""
        return self.run("sbatch", "--parsable", *options, f"--wrap={script}", **how)

    def wait_for(self, slurm_id, state):
        """With None, until it has been forgotten."""
        wait_until(lambda: self.states().get(slurm_id) == state, what=f"{slurm_id} to be {state}")

    def start_now(self, slurm_id):
        """A requeued job would wait two minutes."""
        self.wait_for(slurm_id, "PENDING")
        # The node refuses a job's credential until the second in which it killed it is over.
        killed_by = int(time.time())
        wait_until(lambda: time.time() > killed_by + 1.1)
        self.run("scontrol", "update", f"job={slurm_id}", "StartTime=now")

    def states(self):
        """Of every job that it remembers."""
        rows = self.run("squeue", "--noheader", "--array", "--states=all", "--format=%i %T")
        return dict(map(str.split, rows.splitlines()))


@contextlib.contextmanager
def running_slurm(remembered_seconds=300, *, accounting=False):
    # Its daemons listen on every interface.
    networks = [name for name, stats in psutil.net_if_stats().items() if stats.isup]
    assert networks == ["lo"], "Run this inside tools/loopback-only, as `make test-slurm` does."
    with tempfile.TemporaryDirectory(prefix="slurm") as folder:
        home = Path(folder)
        home.chmod(0o755)
        cluster = SlurmCluster(home)
        ports = {"controller_port": free_port(), "node_port": free_port()}
        places = {"home": home, "plugins": _release_folder() / "plugins"}
        settings = _CONFIGURATION.format(remembered_seconds=remembered_seconds, **places, **ports)
        if accounting:
            settings += _ACCOUNTING.format(home=home, port=(accounting_port := free_port()))
        (home / "slurm.conf").write_text(settings)
        for name in ("state", "spool"):
            (home / name).mkdir()
        if cluster.version >= (24, 11):  # Older releases have no such setting, and need none.
            (home / "cgroup.conf").write_text("CgroupPlugin=disabled\n")
        (home / "munge.key").write_bytes(os.urandom(64))
        (home / "munge.key").chmod(0o600)
        # With 127.0.0.1 alone, `getaddrinfo` takes the machine to have no IPv4 at all.
        subprocess.run(["ip", "address", "replace", "127.0.0.2/8", "dev", "lo"], check=True)
        daemons, start = cluster.daemons, cluster.start

        def is_idle():
            assert all(each.poll() is None for each in daemons), (home / "output").read_text()
            return cluster.run("sinfo", "--noheader", "--format=%t") == "idle"

        try:
            files = (f"--{name}-file={home}/munge.{name}" for name in ("key", "pid", "seed", "log"))
            start("munged", "--foreground", "--force", f"--socket={home}/munge.socket", *files)
            wait_until((home / "munge.socket").exists)
            if accounting:
                _start_accounting(cluster, accounting_port)
            start("slurmctld", "-D")
            start("slurmd", "-D", "-N", "localhost", "-d", shutil.which("slurmstepd"))
            wait_until(is_idle, what="Slurm to start")
            yield cluster
        finally:
            _end(daemons, home)


def add_sibling(cluster):
    """Start a second cluster, and join both in a federation. The first needs accounting."""
    sibling = SlurmCluster(cluster.home / "sibling", cluster.daemons)
    shutil.copytree(cluster.home, sibling.home, ignore=_all_but_configuration)
    changes = {"ClusterName": "annex", "SlurmctldPort": free_port(), "SlurmdPort": free_port()}
    for key in ("StateSaveLocation", "SlurmdSpoolDir"):
        changes[key] = tempfile.mkdtemp(dir=sibling.home)
    changes |= {key: sibling.home / key for key in ("SlurmctldPidFile", "SlurmdPidFile")}
    settings = (cluster.home / "slurm.conf").read_text()
    for key, value in changes.items():
        settings = re.sub(f"(?m)^{key}=.*", f"{key}={value}", settings)
    (sibling.home / "slurm.conf").write_text(settings)
    sibling.start("slurmctld", "-D")
    sibling.start("slurmd", "-D", "-N", "localhost", "-d", shutil.which("slurmstepd"))
    wait_until(lambda: sibling.run("sinfo", "--noheader", "--format=%t") == "idle")
    wait_until(lambda: "annex" in cluster.run("sacctmgr", "list", "clusters"))
    cluster.run("sacctmgr", "--immediate", "add", "federation", "both", "clusters=lab,annex")
    for each in (cluster, sibling):
        wait_until(lambda each=each: "Send/Recv:Yes/Yes" in each.run("scontrol", "show", "fed"))
    return sibling


def _all_but_configuration(_folder, names):
    return set(names) - {"cgroup.conf"}


def _start_accounting(cluster, port):
    home, database_port = cluster.home, free_port()
    database = ("--no-defaults", f"--datadir={home}/database", "--user=root")
    cluster.run("mariadb-install-db", *database)
    where = (f"--port={database_port}", "--bind-address=127.0.0.1", f"--socket={home}/db.socket")
    cluster.start("mariadbd", *database, *where, "--skip-grant-tables")
    wait_until((home / "db.socket").exists)
    places = {"home": home, "plugins": _release_folder() / "plugins"}
    settings = _ACCOUNTING_DAEMON.format(port=port, database_port=database_port, **places)
    (home / "slurmdbd.conf").write_text(settings)
    (home / "slurmdbd.conf").chmod(0o600)
    cluster.start("slurmdbd", "-D")
    wait_until(
        lambda: any(each.status == "LISTEN" for each in cluster.daemons[-1].net_connections())
    )


def _end(daemons, home):
    """A job's keeper leaves the node's daemon, but keeps its working folder."""
    members = set(daemons)
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.name() == "slurmstepd" and Path(process.cwd()).is_relative_to(home):
                members |= {process, *process.children(recursive=True)}
    for member in members:
        with contextlib.suppress(psutil.Error):
            member.kill()
    for daemon in daemons:
        daemon.wait()
