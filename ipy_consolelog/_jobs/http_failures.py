"""Says in a few words why an HTTP request got no answer, for a cluster or a Jupyter server."""

import os
from http.client import HTTPException

import requests
import urllib3

# These are what `requests` raises, or lets through, when a request gets no answer.
REQUEST_ERRORS = (OSError, urllib3.exceptions.HTTPError, ValueError)

TIMED_OUT = "no answer in time"
UNTRUSTED = "its certificate is not trusted"
NOT_TLS = "it does not speak TLS"
CLOSED = "the connection was closed"


def root_cause(error: BaseException) -> BaseException:
    """The error that led to this one, however many others lie between them."""
    while earlier := error.__cause__ or error.__context__:
        error = earlier
    return error


def why_no_answer(error: Exception) -> str | None:
    """None if the cause is not a common one. No answer quotes the error, so none has a secret."""
    cause = root_cause(error)
    if isinstance(error, ValueError):  # The error's own text may quote the proxy's password.
        return f"the URL cannot be used ({type(error).__name__})"
    if isinstance(cause, TimeoutError):
        return TIMED_OUT
    if "CERTIFICATE_VERIFY_FAILED" in str(cause):
        return UNTRUSTED
    if "WRONG_VERSION_NUMBER" in str(cause):
        return NOT_TLS
    if isinstance(cause, HTTPException | ConnectionResetError):
        return CLOSED
    if isinstance(cause, ConnectionRefusedError):  # Windows has no text for this error number.
        return "connection refused"
    if type(cause).__module__ == "builtins" and (number := getattr(cause, "errno", None)):
        return os.strerror(number).lower()
    return None


def proxy_hint(url: str) -> str:
    """A sentence to add to a remedy, after its own space, if requests to this URL use a proxy."""
    if requests.utils.select_proxy(url, requests.utils.get_environ_proxies(url)):
        return " A proxy is in use: check HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY."
    return ""
