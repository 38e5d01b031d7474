"""A real one-node Ray cluster that talks to nothing but loopback."""

import contextlib
import os
import secrets
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil
from jobs.helpers import free_port
from support import child_env, wait_until

# Loading certificates would take longer than the request.
_PLAIN = {"trust_env": False, "verify": False}


@dataclass
class RayCluster:
    port: int
    gcs_address: str
    token: str
    env: dict  # What any process that imports Ray needs in order to join.
    first_job: str = ""  # Each job costs Ray seconds, so tests that need just any share this one.

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def request(self, method, route, **options):
        headers = {"Authorization": f"Bearer {self.token}"}
        url = self.url + route
        return httpx.request(method, url, headers=headers, timeout=60, **_PLAIN, **options)

    def submit(self, entrypoint):
        """As someone else would. Returns the job's id."""
        answer = self.request("POST", "/api/jobs/", json={"entrypoint": entrypoint})
        return answer.raise_for_status().json()["job_id"]

    def wait_for_end(self, job_id):
        """Returns Ray's account of the job."""
        route = f"/api/jobs/{job_id}"
        wait_until(lambda: self.request("GET", route).json()["end_time"], what="the job to end")
        return self.request("GET", route).json()


@contextlib.contextmanager
def running_cluster(python):
    """`python` is an interpreter that has Ray."""
    programs = Path(python).parent
    _refuse_a_ray_that_leaves_loopback(programs.parent)
    # Not pytest's folder: the paths of Ray's sockets must be short.
    with tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as home:
        # Without this file the dashboard asks cloud metadata addresses who the provider is.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        token = secrets.token_hex(32)
        settings = {
            "HOME": home,
            "RAY_USAGE_STATS_ENABLED": "0",
            # Otherwise Ray finds its own address with a socket aimed at a public DNS server.
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": token,
        }
        cluster = RayCluster(free_port(), f"127.0.0.1:{free_port()}", token, settings)
        inherited = {k: v for k, v in child_env().items() if not k.startswith(("IPY_", "RAY_"))}
        path = f"{programs}{os.pathsep}{os.environ['PATH']}"
        output = Path(home, "output")
        with output.open("wb") as sink:
            head = psutil.Popen(
                _start_command(programs / "ray", cluster, home),
                env=inherited | settings | {"PATH": path, "PYTHONUNBUFFERED": "1"},
                cwd=home,
                stdin=subprocess.DEVNULL,
                stdout=sink,
                stderr=sink,
            )
        try:
            wait_until(lambda: _is_ready(cluster, head, output), timeout=150, what="Ray to start")
            yield cluster
        finally:
            _end(head, token)


def _start_command(ray, cluster, home):
    return [
        *(ray, "start", "--head", "--block", "--num-cpus=2", f"--temp-dir={home}"),
        *("--node-ip-address=127.0.0.1", f"--port={cluster.gcs_address.split(':')[1]}"),
        *("--dashboard-host=127.0.0.1", f"--dashboard-port={cluster.port}"),
        f"--dashboard-agent-listen-port={free_port()}",
        f"--ray-client-server-port={free_port()}",
        "--object-store-memory=100000000",
    ]


def _refuse_a_ray_that_leaves_loopback(environment):
    for services in environment.glob("lib/*/site-packages/ray/_private/services.py"):
        source = services.read_text()
        ignores_setting = "ENABLE_RAY_CLUSTER" not in source
        asks_outside = "return node_ip_address_from_perspective(address)" in source
        assert not (ignores_setting and asks_outside), "Patch this Ray first: see docs/ray.md."


def _is_ready(cluster, head, output):
    """The dashboard answers well before the cluster can take a job."""
    assert head.poll() is None, output.read_text()
    if "Ray runtime started" in output.read_text():
        with contextlib.suppress(httpx.TransportError):
            body = {"entrypoint": "echo begin; echo done"}
            if (answer := cluster.request("POST", "/api/jobs/", json=body)).is_success:
                cluster.first_job = answer.json()["job_id"]
                return True
    return False


def _end(head, token):
    """Every process of this cluster has its token, or descends from the head."""
    members = {head}
    with contextlib.suppress(psutil.Error):
        members.update(head.children(recursive=True))
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.pid != os.getpid() and process.environ().get("RAY_AUTH_TOKEN") == token:
                members.add(process)
    for member in members:
        with contextlib.suppress(psutil.Error):
            member.kill()
    head.wait()
