"""HTTP requests to a cluster's dashboard. Every failure becomes one line without secrets."""

import contextlib
import json
import re
from collections.abc import AsyncIterator, Mapping
from functools import partial
from typing import Any

import requests

from ..._store.errors import ConsoleLogError
from .. import http_failures
from . import access
from .exchange import HttpExchange

LONGEST_SILENCE_SECONDS = 60.0

_CONNECT_SECONDS = 10.0
_FIRST_SILENCE_SECONDS = 5.0
_MAX_DETAIL_LENGTH = 300
# What Ray answers to a wrong token, and to any Authorization header where it wants no token.
_BAD_AUTHORIZATION_REPLY = re.compile("Invalid authentication token|token authentication disabled")
_REMEDIES = {
    http_failures.UNTRUSTED: "Give its CA bundle as verify.",
    http_failures.NOT_TLS: "Try http:// instead.",
}


class ClusterError(ConsoleLogError):
    """A request failed, and may succeed later."""


class Unreachable(ClusterError):
    """No answer came from the cluster, though a gateway in front of it may have answered."""


class NotHttp(Unreachable):
    """Something listens at the address, but it hung up or does not speak HTTP."""


class RequestRefused(ClusterError):
    """The cluster answered with an error, or with something that Ray would not send."""

    def __init__(self, message: str, code: int, detail: str = "") -> None:
        super().__init__(message)
        self.code = code
        self.detail = detail


class Connection:
    """An HTTP session with one dashboard, which logs in and renews its credentials."""

    def __init__(self, url: str, headers: Mapping[str, str], verify: bool | str) -> None:
        self.url = url
        self.verify = access.find_certificates(url, verify)
        self.secrets = access.secrets_in_headers(headers)
        self._headers = dict(headers)
        self._token: access.Token | None = None
        self._silence_seconds = _FIRST_SILENCE_SECONDS
        self._session = requests.Session()
        # Otherwise a line in ~/.netrc would take the token's place.
        self._session.auth = lambda request: request

    @property
    def headers(self) -> dict[str, str]:
        """The headers for the next request, including the token if one is in use."""
        if not (self._token and self._token.value):
            return self._headers
        name = "x-ray-authorization" if "authorization" in self._headers else "authorization"
        return self._headers | {name: f"Bearer {self._token.value}"}

    async def log_in(self, given_token: str | None) -> None:
        # A cluster that wants no token refuses a request that has one, so ask first.
        try:
            answer = await self.json("GET", "/api/authentication_mode")
            wants_token = answer.get("authentication_mode") != "disabled"
        except RequestRefused as error:
            # The cluster is too old for this route, or a gateway guards every route.
            wants_token = bool(given_token) or error.code in (401, 403)
        if wants_token and self._has_login:
            await self._check_login_stops_at_the_proxy()
        if wants_token:
            self._token = access.Token(given_token)
            self.secrets.update(filter(None, [self._token.value]))

    @contextlib.asynccontextmanager
    async def request(
        self, method: str, route: str, *, silence: float = 0, is_live: bool = False, **options: Any
    ) -> AsyncIterator[HttpExchange]:
        """Send a request, and yield its exchange once the status is 200.

        `silence` overrides how many seconds the server may send nothing. After a 401 or 403, the
        request is sent again if there are new credentials to try.
        """
        options["timeout"] = (_CONNECT_SECONDS, silence or self._silence_seconds)
        options |= {"verify": self.verify, "stream": True, "allow_redirects": False}
        send = partial(self._session.request, method, self.url + route, **options)
        try:
            while True:
                sent = self.headers
                exchange = HttpExchange(partial(send, headers=sent), is_live=is_live)
                with contextlib.closing(exchange):
                    response = await exchange.response()
                    if response.status_code == 200:
                        yield exchange
                        return
                    text = (await exchange.body()).decode(errors="replace")
                if response.status_code in (401, 403):
                    self._renew_credentials(response)
                if self.headers == sent:
                    raise self._refusal(response, text)
        except http_failures.REQUEST_ERRORS as error:
            raise self._unreachable(error) from None

    async def json(self, method: str, route: str, shape: type = dict, **options: Any) -> Any:
        async with self.request(method, route, **options) as exchange:
            content = await exchange.body()
        with contextlib.suppress(ValueError):
            if isinstance(answer := json.loads(content), shape):
                return answer
        raise RequestRefused(f"{self.url} did not answer as Ray does. Check the address.", 200)

    def close_idle_sockets(self) -> None:
        self._session.close()

    def mask_credentials(self, text: str) -> str:
        for secret in self.secrets:
            text = text.replace(secret, "***")
        return text

    def summarize_error(self, text: str) -> str:
        """One line from a text that is often a traceback: the last line that names an error."""
        lines = self.mask_credentials(text).strip().strip(".").splitlines() or [""]
        errors = [line for line in lines if re.match(r"[\w.]*(Error|Exception)\b.*: \S", line)]
        line = "".join(filter(str.isprintable, (errors or lines)[-1]))
        return line.strip(" .")[:_MAX_DETAIL_LENGTH]

    @property
    def _has_login(self) -> bool:
        return self._headers.get("authorization", "").lower().startswith("basic ")

    async def _check_login_stops_at_the_proxy(self) -> None:
        """Raise if a proxy passes the user name and password on to Ray.

        This runs before any token is sent, so that Ray can only be objecting to the login.
        """
        try:
            await self.json("GET", "/api/version")
        except RequestRefused as error:
            if _BAD_AUTHORIZATION_REPLY.search(error.detail):
                raise ConsoleLogError(
                    f"The user name and password for {self.url} reach Ray, which takes them for a "
                    "token. Have the proxy drop the Authorization header, or leave them out."
                ) from None

    def _renew_credentials(self, refusal: requests.Response) -> None:
        if not _asks_for_login(refusal):
            if self._token and (token := self._token.renew()):
                self.secrets.add(token)
        elif not self._has_login and (login := requests.utils.get_netrc_auth(self.url)):
            self._headers = access.login_header(*login) | self._headers
            self.secrets |= access.secrets_in_headers(self._headers)

    def _refusal(self, response: requests.Response, text: str) -> ClusterError:
        code = response.status_code
        if code in (407, 502, 503, 504):
            return self._cannot_reach(f"HTTP {code}", "Check that it is up.")
        if _asks_for_login(response):
            problem = "refused the" if self._has_login else "needs a"
            message = f"{self.url} {problem} user name and password. Put USER:PASSWORD@ in the URL."
        elif code in (401, 403):
            has_token = any("Bearer " in value for value in self.headers.values())
            problem = "refused the token" if has_token else "needs a token"
            message = f"{self.url} {problem}. Set RAY_AUTH_TOKEN to the cluster's, or pass token=."
        elif 300 <= code < 400:  # Following a redirect could hand the token to another host.
            message = f"{self.url} redirects elsewhere. Give the final address, or login headers."
            message += f" {access.FOR_A_JUPYTER_SERVER}"
        else:
            message = f"Ray at {self.url} answered HTTP {code}: {self.summarize_error(text)}."
        return RequestRefused(message, code, text)

    def _unreachable(self, error: Exception) -> Unreachable:
        reason = http_failures.why_no_answer(error)
        reason = reason or self.summarize_error(str(http_failures.root_cause(error)))
        if reason == http_failures.TIMED_OUT:
            # The cluster may only be slow, so the next request waits longer.
            self._silence_seconds = min(self._silence_seconds * 1.5, LONGEST_SILENCE_SECONDS)
        remedy = _REMEDIES.get(reason, "Check the address, and that the cluster is up.")
        kind = NotHttp if reason == http_failures.CLOSED else Unreachable
        return self._cannot_reach(reason, remedy, kind)

    def _cannot_reach(
        self, reason: str, remedy: str, kind: type[Unreachable] = Unreachable
    ) -> Unreachable:
        remedy += http_failures.proxy_hint(self.url)
        return kind(f"Cannot reach Ray at {self.url}: {reason}. {remedy}")


def _asks_for_login(response: requests.Response) -> bool:
    return response.headers.get("www-authenticate", "").lower().startswith("basic")
