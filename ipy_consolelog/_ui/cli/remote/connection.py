"""Requests to our extension in a Jupyter server. Every failure becomes one line.

The token goes only to the host and port that the user named, because no redirect is ever followed.
No message has the token in it, even if the server or a proxy sends it back.
"""

import contextlib
import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any
from urllib.parse import quote, urljoin, urlsplit

import requests

from ...._jobs import http_failures
from ...._store.errors import ConsoleLogError
from ..urls import PastedUrl, parse_url

TOKEN_VARIABLE = "JUPYTER_TOKEN"

_API = "consolelog/api/v1"
# A connection that has died silently, as under a closed lid, is given up after the second of these.
_TIMEOUT_SECONDS = (10.0, 30.0)
_FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 0.2, 5.0
# A proxy or a Hub answers with these while the server behind it is down or overloaded.
_TEMPORARY_CODES = (408, 424, 429)
# A Hub redirects every path that no running server has into its own pages.
_HUB_REDIRECT = re.compile(rf"(?P<prefix>.*?)/hub/(?P<user>user/.+/)?{_API}/.*")
_MAX_DETAIL_LENGTH = 300
_REMEDIES = {
    http_failures.UNTRUSTED: "Set REQUESTS_CA_BUNDLE to the file of its authority's certificate.",
    http_failures.NOT_TLS: "Write http:// before it.",
}


class ServerUnreachable(ConsoleLogError):
    """The server did not answer, though a proxy or a Hub in front of it may have."""


class _NoExtensionThere(ServerUnreachable):
    """Something answered that is not our extension, as a proxy may while the server restarts."""


class _ReachedHub(ServerUnreachable):
    """The URL is a Hub's own, and names no user."""

    def __init__(self, prefix: str) -> None:
        super().__init__("That is a Hub's URL. Give your own server's, which has /user/ in it.")
        self.prefix = prefix


class ServerConnection:
    """An HTTP session with one Jupyter server, which it finds from a pasted address."""

    def __init__(self, pasted: PastedUrl) -> None:
        self.url = pasted.likeliest  # The server's base URL, with no slash at its end.
        self._pasted = pasted
        self._token = _read_token()
        self._say_while_retrying: Callable[[str], None] | None = None
        self._session = requests.Session()
        self._session.auth = self._add_token  # As `auth`, it keeps ~/.netrc from taking its place.

    def connect(self) -> None:
        """Find the base URL, and check that our extension answers there and takes the token."""
        for path in self._pasted.base_paths:
            with contextlib.suppress(_NoExtensionThere):
                self._connect_at(path)
                return
        self.url = self._pasted.likeliest
        raise self._no_extension()

    def close(self) -> None:
        self._session.close()

    @contextlib.contextmanager
    def retrying(self, say: Callable[[str], None]) -> Iterator[None]:
        """Within this, a request is repeated for as long as the server cannot be reached."""
        self._say_while_retrying = say
        try:
            yield
        finally:
            self._say_while_retrying = None

    def get(self, route: str, parameters: Mapping[str, object]) -> dict[str, Any]:
        query = {name: str(value) for name, value in parameters.items() if value is not None}
        return self._ask(lambda: self._send("GET", f"{_API}/{route}", params=query))

    def post(self, route: str, body: object = None) -> dict[str, Any]:
        def send() -> requests.Response:
            response = self._send("POST", f"{_API}/{route}", json=body)
            if response.status_code != 403:
                return response
            # A server that needs no token wants the XSRF cookie, which comes with any page.
            self._send("GET", "consolelog")
            xsrf = {each.name: each.value for each in self._session.cookies}.get("_xsrf")
            return self._send("POST", f"{_API}/{route}", json=body, headers={"X-XSRFToken": xsrf})

        return self._ask(send)

    def _connect_at(self, path: str) -> None:
        self.url = self._pasted.origin + path
        try:
            answer = self.get("version", {})
        except _ReachedHub as hub:
            self.url = self._pasted.origin + hub.prefix
            name = self._ask(lambda: self._send("GET", "hub/api/user")).get("name")
            self.url += f"/user/{quote(str(name), safe='@~')}"
            answer = self.get("version", {})
        if "log_format" not in answer:
            raise self._no_extension()

    def _ask(self, send: Callable[[], requests.Response]) -> dict[str, Any]:
        say, pause, has_lost_contact = self._say_while_retrying, _FIRST_RETRY_SECONDS, False
        while True:
            try:
                answer = self._read_answer(send())
            except ServerUnreachable as error:
                if say is None:
                    raise
                if not has_lost_contact:
                    say(f"{error} Trying again until Ctrl-C.")
                time.sleep(pause)
                pause, has_lost_contact = min(2 * pause, _LONGEST_RETRY_SECONDS), True
            else:
                if say and has_lost_contact:
                    say(f"Reached {self.url} again.")
                return answer

    def _send(self, method: str, route: str, **options: Any) -> requests.Response:
        url = f"{self.url}/{route}"
        try:
            return self._session.request(
                method, url, allow_redirects=False, timeout=_TIMEOUT_SECONDS, **options
            )
        except http_failures.REQUEST_ERRORS as error:
            cause = str(http_failures.root_cause(error))
            raise self._unreachable(http_failures.why_no_answer(error) or cause) from None

    def _add_token(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        if self._token:
            request.headers["Authorization"] = f"token {self._token}"
        return request

    def _read_answer(self, response: requests.Response) -> dict[str, Any]:
        code, body = response.status_code, _json_object(response)
        if code == 200 and body is not None:
            return body
        if response.is_redirect:
            raise self._redirected(response)
        if code in (401, 403):
            raise self._refused(response)
        message = body and body.get("message")
        if code in _TEMPORARY_CODES or code >= 500:
            raise self._unreachable(f"HTTP {code}")
        # Of our own routes, only those of one log answer with 404.
        if code == 200 or (code == 404 and not (message and "/logs/" in response.url)):
            raise self._no_extension()
        if code in (400, 404, 409) and message:
            raise ConsoleLogError(self._without_token(message))
        raise ConsoleLogError(f"{self.url} answered HTTP {code}. Check the URL.")

    def _refused(self, response: requests.Response) -> ConsoleLogError:
        problem = "refused the token" if self._token else "needs a token"
        is_hub = "X-JupyterHub-Version" in response.headers
        source = "the Hub's Token page" if is_hub else "`jupyter server list`"
        message = f"{self.url} {problem}. Set {TOKEN_VARIABLE} to one from {source}."
        if self._pasted.had_credentials:
            message += " One in the URL is not used, since other users can read a command line."
        return ConsoleLogError(message)

    def _redirected(self, response: requests.Response) -> ConsoleLogError:
        try:
            location = urljoin(response.url, response.headers["Location"]).partition("?")[0]
            target = parse_url(location)
        except ConsoleLogError:
            return self._no_extension()
        into_hub = _HUB_REDIRECT.fullmatch(urlsplit(location).path)
        if into_hub and "X-JupyterHub-Version" in response.headers:
            if into_hub["user"]:
                home = self._without_token(f"{target.origin}{into_hub['prefix']}/hub/home")
                return ServerUnreachable(f"{self.url} is not running. Start it at {home}.")
            return _ReachedHub(into_hub["prefix"])
        if target.origin == self._pasted.origin:  # This is a page, which wants a login.
            return self._no_extension()
        return ConsoleLogError(
            f"{self.url} redirects to {self._without_token(target.likeliest)}, and a redirect is "
            "never given the token. If that is your server, give its URL."
        )

    def _no_extension(self) -> _NoExtensionThere:
        return _NoExtensionThere(
            f"No Jupyter server with ipy-consolelog answers at {self.url}. Check the URL, and that "
            "the package is installed in the server's environment."
        )

    def _unreachable(self, reason: str) -> ServerUnreachable:
        remedy = _REMEDIES.get(reason, "Check the URL, and that the server is up.")
        remedy += http_failures.proxy_hint(self.url)
        reason = self._without_token(reason)
        return ServerUnreachable(f"Cannot reach {self.url}: {reason}. {remedy}")

    def _without_token(self, text: object) -> str:
        masked = str(text).replace(self._token, "***") if self._token else str(text)
        return masked[:_MAX_DETAIL_LENGTH]


def _read_token() -> str:
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    if not (token.isascii() and token.isprintable()):  # The error of `requests` would quote it.
        raise ConsoleLogError(f"{TOKEN_VARIABLE} must be one line of ASCII text. Copy it again.")
    return token


def _json_object(response: requests.Response) -> dict[str, Any] | None:
    with contextlib.suppress(ValueError):
        if isinstance(body := response.json(), dict):
            return body
    return None
