"""Where a cluster is and what proves our right to use it. No error here quotes a secret."""

import json
import os
import re
import ssl
from base64 import b64encode
from collections.abc import Mapping
from urllib.parse import unquote, urlsplit

from ..._store.errors import ConsoleLogError

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_HEADER_VALUE = re.compile(r"[ -~]*")
_SECRET_HEADER = re.compile("auth|cookie|token|key|secret", re.IGNORECASE)


def split_address(address: str) -> tuple[str, dict[str, str]]:
    """The URL without the user name and password, and the header that carries those."""
    try:
        parts = urlsplit(address if "://" in address else f"http://{address}")
        valid = bool(parts.hostname) and parts.port != 0 and not (parts.query or parts.fragment)
    except ValueError:
        valid = False
    if not valid or parts.scheme not in ("http", "https", "ray") or re.search(r"\s", address):
        raise ConsoleLogError(
            "That is not a cluster's address. Give its dashboard's URL, "
            "such as http://127.0.0.1:8265."
        )
    url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2].lower()}{parts.path.rstrip('/')}"
    if parts.username is None:
        return url, {}
    login = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
    return url, {"authorization": f"Basic {b64encode(login.encode()).decode()}"}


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


def find_token(given: str | None) -> str | None:
    """The token that was given, or else the one that Ray itself would use."""
    token = given or os.environ.get("RAY_AUTH_TOKEN")
    if not token:
        path = os.environ.get("RAY_AUTH_TOKEN_PATH")
        try:
            with open(path or os.path.expanduser("~/.ray/auth_token"), "rb") as file:
                token = file.read().decode("utf-8-sig", "replace")
        except OSError as error:
            if path:
                raise ConsoleLogError(
                    f"Cannot read the file that RAY_AUTH_TOKEN_PATH names: {error.strerror}."
                ) from None
            return None
    if not _HEADER_VALUE.fullmatch(token.strip()):
        raise ConsoleLogError("The token must be one line of ASCII text. Copy it again.")
    return token.strip() or None


def secrets_in_headers(headers: Mapping[str, str]) -> set[str]:
    values = {value for name, value in headers.items() if value and _SECRET_HEADER.search(name)}
    return {value.split(maxsplit=1)[-1] for value in values}  # Without "Bearer" and the like.


def tls_context(url: str, verify: bool | str) -> ssl.SSLContext | bool:
    if isinstance(verify, bool):
        # Loading certificates is slow, and plain HTTP needs none.
        return verify and url.startswith("https:")
    try:
        if os.path.isdir(verify):
            return ssl.create_default_context(capath=verify)
        return ssl.create_default_context(cafile=verify)
    except OSError as error:
        raise ConsoleLogError(
            f"Cannot load certificates from {verify} ({error.strerror}). "
            "verify takes true, false or the path of a CA bundle."
        ) from None
