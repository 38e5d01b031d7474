"""Real disks that fill up, turn read-only and stall."""

import contextlib
import shlex
import signal
import subprocess
import sys
from pathlib import Path


class Disks:
    """Small file systems in a mount namespace, which other processes reach through /proc."""

    def __enter__(self):
        command = ["unshare", "--user", "--map-root-user", "--mount", "sh"]
        self._shell = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        self._root = Path(f"/proc/{self._shell.pid}/root")
        self._run("true")  # The namespaces exist only once the shell answers.
        return self

    def __exit__(self, *_):
        self._shell.communicate()

    def new(self, name, size="1m"):
        folder = Path(name).absolute()
        folder.mkdir()
        disk = self._root / folder.relative_to("/")
        self._run(f"mount -t tmpfs -o size={size} tmpfs", disk)
        return disk

    @contextlib.contextmanager
    def full(self, disk):
        with open(disk / "filler", "wb", buffering=0) as filler, contextlib.suppress(OSError):
            while True:
                filler.write(bytes(4096))
        yield
        (disk / "filler").unlink()

    @contextlib.contextmanager
    def read_only(self, disk):
        """Files that are open stay writable."""
        self._run("mount --bind -o ro", disk, disk)
        yield
        self._run("umount --lazy", disk)

    def python(self):
        """A program that runs this Python where the disks are at their own paths."""
        program = Path("bin", "python").absolute()
        program.parent.mkdir()
        enter = (
            f'nsenter --target {self._shell.pid} --user --mount --preserve-credentials --wd="$PWD"'
        )
        program.write_text(f'#!/bin/sh\nexec {enter} {shlex.quote(sys.executable)} "$@"\n')
        program.chmod(0o755)
        return program

    def _run(self, command, *disks):
        folders = (str("/" / disk.relative_to(self._root)) for disk in disks)
        print(command, shlex.join(folders), "; echo $?", file=self._shell.stdin, flush=True)
        assert self._shell.stdout.readline() == "0\n"


@contextlib.contextmanager
def leased(path):
    """Opening the file for writing blocks meanwhile, as it would on a dead NFS server."""
    import fcntl

    signal.signal(signal.SIGIO, lambda *_: None)
    with open(path) as file:
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        yield
