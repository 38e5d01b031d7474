"""A real ipykernel, driven as a notebook drives it."""

import subprocess
import sys
import uuid
from dataclasses import dataclass, field
from pathlib import Path

from jupyter_client.manager import KernelManager

from support import WINDOWS, child_env

TIMEOUT = 90


@dataclass
class Outputs:
    """What the notebook shows under one cell."""

    messages: list = field(default_factory=list)

    def of_type(self, *types):
        return [each["content"] for each in self.messages if each["msg_type"] in types]

    def stream(self, name):
        return "".join(each["text"] for each in self.of_type("stream") if each["name"] == name)

    @property
    def stdout(self):
        return self.stream("stdout")

    @property
    def stderr(self):
        return self.stream("stderr")

    @property
    def text(self):
        """Streams, results, displays and tracebacks, as plain text."""
        rich = self.of_type("execute_result", "display_data", "update_display_data")
        errors = (line for each in self.of_type("error") for line in each["traceback"])
        plain = (each["data"].get("text/plain", "") for each in rich)
        return self.stdout + self.stderr + "".join(f"{text}\n" for text in (*plain, *errors))


class Kernel:
    """Use as a context manager. Keywords are environment variables."""

    def __init__(self, *arguments, python=sys.executable, server_output=subprocess.DEVNULL, **env):
        self.id = str(uuid.uuid4())
        self.manager = KernelManager(connection_file=str(Path.home() / f"kernel-{self.id}.json"))
        if not WINDOWS:  # A parallel test can take a free TCP port before the kernel binds it.
            self.manager.transport, self.manager.ip = "ipc", f"@kernel-{self.id}"
        command = [python, "-m", "ipykernel_launcher", "-f", "{connection_file}", *arguments]
        self.manager.kernel_spec.argv = command
        self.manager.start_kernel(env=child_env(**env), stdout=server_output, stderr=server_output)
        self.client = self.manager.client()
        self.client.start_channels()
        self.client.wait_for_ready(TIMEOUT)
        self.everything = Outputs()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.stop_channels()
        if self.manager.has_kernel:
            self.manager.shutdown_kernel(now=True)

    @property
    def pid(self):
        return self.manager.provisioner.pid

    def send(self, code):
        """Start a cell without waiting for it. Returns the request's id."""
        return self.client.execute(code, stop_on_error=False)

    def run(self, code, *, may_fail=False):
        outputs = self.collect(self.send(code))
        assert may_fail or not outputs.of_type("error"), outputs.text
        return outputs

    def collect(self, request):
        """A cell's outputs, once it has ended."""
        outputs = Outputs()
        while True:
            message = self._receive()
            if message["parent_header"].get("msg_id") == request:
                outputs.messages.append(message)
                if message["content"].get("execution_state") == "idle":
                    return outputs

    def wait_for(self, text):
        """Wait until a stream has shown this text, under any cell."""
        while text not in self.everything.stdout + self.everything.stderr:
            self._receive()

    def read_available(self):
        while self.client.iopub_channel.msg_ready():
            self._receive()

    def restart(self, *, now=False):
        self.manager.restart_kernel(now=now)
        self.client.wait_for_ready(TIMEOUT)

    def _receive(self):
        message = self.client.get_iopub_msg(timeout=TIMEOUT)
        self.everything.messages.append(message)
        return message
