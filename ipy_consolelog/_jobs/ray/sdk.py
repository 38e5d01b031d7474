"""The two things that need Ray itself: resolving its addresses and packaging local files.

They run in a short-lived process, so that the recorder stays small and Ray's logging stays away
from the user.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
from importlib.util import find_spec
from typing import Any

from ..._os.detach import python_command
from ..._store.errors import ConsoleLogError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .cluster import Cluster

_RESOLVE_SECONDS = 45


def resolve(address: str, token: str | None) -> str:
    """The dashboard's URL for `auto`, a `ray://` address or a head node's `host:port`."""
    env = {"RAY_AUTH_TOKEN": token} if token else {}
    purpose = f"find the dashboard of {address}"
    return str(_call(purpose, {"address": address}, env, _RESOLVE_SECONDS))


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
    request = {
        "runtime_env": runtime_env,
        "keys": keys,
        "url": cluster.url,
        "headers": cluster.headers,
        "verify": cluster.verify,
    }
    try:
        # Our headers already hold the token, if this cluster wants one.
        packaged = _call(f"package {' and '.join(keys)}", request, {"RAY_AUTH_MODE": "disabled"})
    except ConsoleLogError as error:
        raise ConsoleLogError(cluster.scrub(str(error))) from None
    return runtime_env | dict(packaged)


def _names_local_files(key: str, value: object) -> bool:
    if key in ("working_dir", "py_modules"):
        paths = value if isinstance(value, list) else [value]
        return any(path is not None and "://" not in str(path) for path in paths)
    if key in ("pip", "uv"):
        return isinstance(value.get("packages") if isinstance(value, dict) else value, str)
    return key == "conda" and str(value).endswith((".yml", ".yaml"))


def _call(
    purpose: str, request: dict[str, Any], env: dict[str, str], timeout: float | None = None
) -> Any:
    if find_spec("ray") is None:
        raise ConsoleLogError(
            f"Ray is needed here to {purpose}. Install it: pip install 'ipy-consolelog[ray]'"
        )
    # Ray lets these override an address that it is given.
    ignored = ("RAY_ADDRESS", "RAY_API_SERVER_ADDRESS") if request.get("address") != "auto" else ()
    try:
        result = subprocess.run(
            python_command(__name__, stdlib_only=False),
            input=json.dumps(request).encode(),
            env={name: value for name, value in os.environ.items() if name not in ignored} | env,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            timeout=timeout,
        )
        answer = json.loads(result.stdout)
    except subprocess.TimeoutExpired:
        answer = {"error": "no answer in time. Give the dashboard's http:// address instead"}
    except (OSError, ValueError):
        answer = {"error": "Ray crashed"}
    if "error" in answer:
        raise ConsoleLogError(f"Cannot {purpose}: {answer['error']}.")
    return answer["result"]


def main() -> None:
    request = json.load(sys.stdin.buffer)
    with open(os.dup(1), "w") as output:
        os.dup2(2, 1)  # Ray prints.
        try:
            result = _resolve(request["address"]) if "address" in request else _upload(**request)
            json.dump({"result": result}, output)
        except Exception as error:
            reason = str(error).strip(". \n") or type(error).__name__
            if "Traceback" in reason:
                reason = reason.splitlines()[-1]
            json.dump({"error": " ".join(reason.split())[:300]}, output)


def _resolve(address: str) -> Any:
    """Uses a function that Ray does not document."""
    from ray.dashboard.utils import get_address_for_submission_client

    return get_address_for_submission_client(address)


def _upload(
    runtime_env: dict[str, Any], keys: list[str], url: str, headers: dict[str, str], verify: object
) -> Any:
    """Uses Ray's private methods: its public client cannot upload without also submitting."""
    from ray.dashboard.modules.dashboard_sdk import SubmissionClient
    from ray.runtime_env import RuntimeEnv

    client = SubmissionClient(url, headers=headers, verify=verify)
    send = client._do_request

    def send_to_any_release(method: str, route: str, **options: Any) -> Any:
        response = send(method, route, **options)
        if "should not end in .zip" in response.text:  # Ray 1.9 adds the suffix itself.
            return send(method, route.removesuffix(".zip"), **options)
        return response

    client._do_request = send_to_any_release
    client._upload_working_dir_if_needed(runtime_env)
    client._upload_py_modules_if_needed(runtime_env)
    parsed = RuntimeEnv(**runtime_env).to_dict()
    return {key: parsed.get(key) for key in keys}
