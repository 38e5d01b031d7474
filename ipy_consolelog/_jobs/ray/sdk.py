"""The two things that need Ray itself: resolving its addresses and packaging local files.

They run in a short-lived process, so that the runner stays small and Ray's logging stays away
from the user.
"""

import os
import re
import threading
from importlib.util import find_spec
from typing import Any

from ..._journal.messages import Message
from ..._store import paths
from ..._store.errors import ConsoleLogError
from ..launch import ProcessCrashed, launch
from ..requests import LaunchReply
from ..runner.serving import reply, serve
from .cluster import Cluster

_RESOLVE_SECONDS = 45
_OUR_LOGS = "console_[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]_*.log"


class SdkTask(Message):
    """Work that needs Ray's own package, sent as a message to the short-lived process."""

    def perform(self) -> Any:
        """Do the work. This runs in the short-lived process."""
        raise NotImplementedError


class SdkResult(LaunchReply):
    """The reply to an `SdkTask` that has succeeded."""

    value: Any  # Whatever Ray returned.


def resolve(address: str, token: str | None) -> str:
    """The dashboard's URL for `auto`, a `ray://` address or a head node's `host:port`."""
    return str(_call(f"find the dashboard of {address}", Resolve(address=address, token=token)))


def package(runtime_env: dict[str, Any], cluster: Cluster) -> dict[str, Any]:
    """A runtime_env with its local folders uploaded and its requirement files read."""
    keys = [key for key, value in runtime_env.items() if _names_local_files(key, value)]
    if not keys:
        return runtime_env
    folder = runtime_env.get("working_dir")
    if "working_dir" in keys:
        if not os.path.exists(os.path.expanduser(str(folder))):
            raise ConsoleLogError(f"There is no folder {folder!r} to upload. Check the path.")
        runtime_env = runtime_env | {"working_dir": os.path.expanduser(str(folder))}
    url, headers, verify = cluster.url, cluster.headers, cluster.verify
    upload = Upload(runtime_env=runtime_env, keys=keys, url=url, headers=headers, verify=verify)
    try:
        packaged = _call(f"package {' and '.join(keys)}", upload)
    except ConsoleLogError as error:
        raise ConsoleLogError(cluster.mask_credentials(str(error))) from None
    return runtime_env | dict(packaged)


def _names_local_files(key: str, value: object) -> bool:
    if key in ("working_dir", "py_modules"):
        places = value if isinstance(value, list) else [value]
        return any(place is not None and "://" not in str(place) for place in places)
    if key in ("pip", "uv"):
        return isinstance(value.get("packages") if isinstance(value, dict) else value, str)
    return key == "conda" and str(value).endswith((".yml", ".yaml"))


def _our_files(runtime_env: dict[str, Any]) -> list[str]:
    """Patterns, as in .gitignore, for the files of this package that must not be uploaded.

    Logs and kept outputs contain the source of every cell.
    """
    top = os.path.join(os.path.realpath(runtime_env.get("working_dir") or os.devnull), "")
    if not (state := os.path.realpath(paths.state_home())).startswith(top):
        return [_OUR_LOGS]
    within = state.removeprefix(top).replace(os.sep, "/")
    return [_OUR_LOGS, "/" + re.sub(r"[][*?\\]", r"\\\g<0>", within) + "/"]


def _call(purpose: str, task: SdkTask) -> Any:
    if find_spec("ray") is None:
        raise ConsoleLogError(
            f"Ray is needed here to {purpose}. Install it: pip install 'ray[default]'"
        )
    try:
        return launch("ray.sdk", task, SdkResult).value
    except ConsoleLogError as error:
        reason = "Ray crashed" if isinstance(error, ProcessCrashed) else error
        raise ConsoleLogError(f"Cannot {purpose}: {reason}.") from None


def main() -> None:
    serve(SdkTask, _answer)


def _answer(task: SdkTask) -> None:
    if not (isinstance(task, Resolve) and task.address == "auto"):
        for name in ("RAY_ADDRESS", "RAY_API_SERVER_ADDRESS"):
            os.environ.pop(name, None)  # Ray lets these override an address that it is given.
    try:
        reply(SdkResult(value=task.perform()))
    except Exception as error:
        reason = str(error).strip(". \n") or type(error).__name__
        if "Traceback" in reason:
            reason = reason.splitlines()[-1]
        raise ConsoleLogError(" ".join(reason.split())[:300]) from None


def _give_up() -> None:
    reply(LaunchReply(error="no answer in time. Give the dashboard's http:// address instead"))
    os._exit(1)


class Resolve(SdkTask):
    """Finds the dashboard's URL for an address that only Ray understands."""

    address: str
    token: str | None

    def perform(self) -> Any:
        """This uses a function that Ray does not document."""
        if self.token:
            os.environ["RAY_AUTH_TOKEN"] = self.token
        timer = threading.Timer(_RESOLVE_SECONDS, _give_up)
        timer.daemon = True
        timer.start()
        from ray.dashboard.utils import get_address_for_submission_client

        return get_address_for_submission_client(self.address)


class Upload(SdkTask):
    """Uploads the local files that these `keys` of a runtime_env name."""

    runtime_env: dict[str, Any]
    keys: list[str]
    url: str
    headers: dict[str, str]
    verify: bool | str

    def perform(self) -> Any:
        """This uses Ray's private methods, since its public client uploads only to submit."""
        # The headers already have the token, if the cluster wants one.
        os.environ["RAY_AUTH_MODE"] = "disabled"
        from ray.dashboard.modules.dashboard_sdk import SubmissionClient
        from ray.runtime_env import RuntimeEnv

        client = SubmissionClient(self.url, headers=self.headers, verify=self.verify)
        send = client._do_request

        def send_to_any_release(method: str, route: str, **options: Any) -> Any:
            response = send(method, route, **options)
            if "should not end in .zip" in response.text:  # Ray 1.9 adds the suffix itself.
                return send(method, route.removesuffix(".zip"), **options)
            return response

        client._do_request = send_to_any_release
        # The user's patterns come last, so that `!console_*.log` can override the defaults.
        if isinstance(excludes := self.runtime_env.get("excludes") or [], list):
            self.runtime_env["excludes"] = _our_files(self.runtime_env) + excludes
        client._upload_working_dir_if_needed(self.runtime_env)
        client._upload_py_modules_if_needed(self.runtime_env)
        parsed = RuntimeEnv(**self.runtime_env).to_dict()
        return {key: parsed.get(key) for key in self.keys}
