"""Finds a Jupyter server's base URL in an address that was copied from a browser. No I/O."""

import re
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit

from ..._store.errors import ConsoleLogError

# In a page's address, the base URL ends before one of these. The last three are JupyterHub's.
_PAGE_ROUTES = (
    *("lab", "doc", "tree", "notebooks", "edit", "consoles", "terminals", "files", "view"),
    *("nbclassic", "voila", "login", "logout", "api", "consolelog"),
    *("hub", "user-redirect", "spawn"),
)
_LOOPBACK = re.compile(r"(localhost|127(\.\d+){3}|\[::1\])([:/?#]|$)", re.IGNORECASE)
_URL_START = re.compile(r"https?://|(localhost|\d+(\.\d+){3}):\d|[\w.-]+:\d+/", re.IGNORECASE)


class PastedUrl(NamedTuple):
    """What an address says about its server. It has no secret, so any part may be shown."""

    origin: str  # The scheme, host and port. The token is sent nowhere else.
    # The paths that may be the base URL, the likeliest first. A folder or a proxy's prefix can have
    # the name of a route, so only the server can tell.
    base_paths: list[str]
    log_id: str | None  # The log that our own page shows at this address.
    had_credentials: bool  # The address had a token or a password, which has been dropped.

    @property
    def likeliest(self) -> str:
        return self.origin + self.base_paths[0]


def looks_like_url(text: str) -> bool:
    return _URL_START.match(text) is not None


def parse_url(text: str) -> PastedUrl:
    text = text.strip()
    if not re.match(r"[\w+.-]+://", text):  # A token must not cross a network in the clear unasked.
        text = f"{'http' if _LOOPBACK.match(text) else 'https'}://{text}"
    try:
        parts = urlsplit(text)
        is_valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        is_valid = False
    # `requests` ends the host at a backslash, and `urlsplit` does not.
    if not is_valid or re.search(r"[\s\\]", parts.netloc):
        # The text is not quoted, since it may be a token.
        raise ConsoleLogError(
            "That is not a server's URL. Copy it from the browser, such as http://localhost:8888."
        )
    query = parse_qs(parts.query)
    return PastedUrl(
        origin=f"{parts.scheme}://{parts.netloc.rpartition('@')[2].lower()}",
        base_paths=_base_paths(parts.path),
        log_id=query.get("log", [None])[0],
        had_credentials=parts.password is not None or "token" in query,
    )


def _base_paths(path: str) -> list[str]:
    # A Hub sends the browser to these pages while the user's server is stopped or starting. But
    # "/hub" may also be the prefix of a whole Hub.
    of_user = re.sub(r"/hub/(?:user|spawn|spawn-pending)/(?=[^/])", "/user/", path, count=1)
    return list(dict.fromkeys([*_before_each_route(of_user), *_before_each_route(path)]))


def _before_each_route(path: str) -> list[str]:
    segments = [each for each in path.split("/") if each]
    ends = [
        position
        for position, segment in enumerate(segments)
        if segment in _PAGE_ROUTES and segments[position - 1 : position] != ["user"]
    ]
    return ["".join(f"/{each}" for each in segments[:end]) for end in [*ends, len(segments)]]
