"""A cluster's address, credentials and certificates. No error here quotes a secret."""

import contextlib
import json
import os
import re
import ssl
from base64 import b64encode
from collections.abc import Mapping
from urllib.parse import unquote, urlsplit

from ..._store.errors import ConsoleLogError

# This ends each error that a Jupyter server's URL causes when it is given as a cluster's address.
FOR_A_JUPYTER_SERVER = "For the runs of a Jupyter server, use --server URL."

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_HEADER_VALUE = re.compile(r"[ -~]*")
_SECRET_HEADER = re.compile("auth|cookie|token|key|secret", re.IGNORECASE)
_KUBERNETES_TOKEN_PATH = "/var/run/secrets/ray.io/serviceaccount/token"
# Ray's own client reads the first two of these variables.
_CERTIFICATE_VARIABLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE", "SSL_CERT_DIR")


def split_address(address: str) -> tuple[str, dict[str, str]]:
    """Returns the URL without its user name and password, and a header that carries them."""
    try:
        parts = urlsplit(address if "://" in address else f"http://{address}")
        valid = bool(parts.hostname) and parts.port != 0 and not (parts.query or parts.fragment)
    except ValueError:
        valid = False
    if not valid or parts.scheme not in ("http", "https", "ray") or re.search(r"\s", address):
        raise ConsoleLogError(
            "That is not a cluster's address. Give its dashboard's URL, "
            f"such as http://127.0.0.1:8265. {FOR_A_JUPYTER_SERVER}"
        )
    url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2].lower()}{parts.path.rstrip('/')}"
    if parts.username is None:
        return url, {}
    return url, login_header(unquote(parts.username), unquote(parts.password or ""))


def login_header(user: str, password: str) -> dict[str, str]:
    return {"authorization": "Basic " + b64encode(f"{user}:{password}".encode()).decode()}


def find_headers(given: Mapping[str, object] | None) -> dict[str, str]:
    """The headers that were given, or else those in RAY_JOB_HEADERS, with lower-case names."""
    if given is None:
        try:
            given = dict(json.loads(os.environ.get("RAY_JOB_HEADERS") or "{}"))
        except (ValueError, TypeError):
            raise ConsoleLogError("RAY_JOB_HEADERS must be a JSON object of strings.") from None
    headers = {}
    for name, value in given.items():
        if not _HEADER_NAME.fullmatch(name):
            raise ConsoleLogError("A header's name holds a character that HTTP forbids.")
        if not isinstance(value, str) or not _HEADER_VALUE.fullmatch(value):
            raise ConsoleLogError(f"The header {name} must be one line of ASCII text.")
        headers[name.lower()] = value.strip()
    return headers


class Token:
    """The token for a cluster: the one that the user gave, or the one that Ray would use."""

    def __init__(self, given: str | None) -> None:
        self._fixed = given or os.environ.get("RAY_AUTH_TOKEN")
        self._named_path = os.environ.get("RAY_AUTH_TOKEN_PATH")
        self._paths = [os.path.expanduser("~/.ray/auth_token")]
        if self._named_path:
            # The path is made absolute because a runner leaves its working folder.
            self._paths = [os.path.abspath(self._named_path)]
        elif os.environ.get("RAY_ENABLE_K8S_TOKEN_AUTH", "").lower() in ("1", "true"):
            self._paths.insert(0, _KUBERNETES_TOKEN_PATH)
        self.value = self._find()

    def renew(self) -> str | None:
        """Read the token again.

        Call this only after a refusal, since the file may by now contain another cluster's token.
        """
        # The file may be in the middle of being rewritten.
        with contextlib.suppress(ConsoleLogError):
            self.value = self._find() or self.value
        return self.value

    def _find(self) -> str | None:
        token = self._fixed or next(filter(None, map(self._read, self._paths)), "")
        if not _HEADER_VALUE.fullmatch(token.strip()):
            raise ConsoleLogError("The token must be one line of ASCII text. Copy it again.")
        return token.strip() or None

    def _read(self, path: str) -> str:
        try:
            with open(path, "rb") as file:
                return file.read().decode("utf-8-sig", "replace").strip()
        except OSError as error:
            if self._named_path:
                raise ConsoleLogError(
                    f"Cannot read the file that RAY_AUTH_TOKEN_PATH names: {error.strerror}."
                ) from None
            return ""


def secrets_in_headers(headers: Mapping[str, str]) -> set[str]:
    values = {value for name, value in headers.items() if value and _SECRET_HEADER.search(name)}
    # The secret is what follows a scheme such as "Bearer".
    return {value.split(maxsplit=1)[-1] for value in values}


def find_certificates(url: str, verify: bool | str) -> bool | str:
    """The value of `verify` for `requests`. A CA bundle is loaded once, to check it."""
    remedy = "verify takes true, false or the path of a CA bundle."
    if verify is True and url.startswith("https:"):
        name = next(filter(os.environ.get, _CERTIFICATE_VARIABLES), None)
        if name:
            verify, remedy = os.path.abspath(os.environ[name]), f"Check {name}."
    try:
        if isinstance(verify, str) and not os.path.isdir(verify):
            ssl.create_default_context(cafile=verify)
    except OSError as error:
        raise ConsoleLogError(
            f"Cannot load certificates from {verify} ({error.strerror}). {remedy}"
        ) from None
    return verify
