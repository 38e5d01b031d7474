"""Keeps other requests away from a notebook's file while the server writes it.

Jupyter rewrites a file in place. A page that loaded it meanwhile would find it cut short, and
Jupyter would then set it aside as invalid. Two saves at once would mix their bytes.
"""

import asyncio
import contextlib
import inspect
import posixpath
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextvars import ContextVar
from functools import wraps
from typing import Any, NamedTuple

# Each method of a contents manager that must wait, with the position of its path argument.
_GATED_METHODS = {"get": 0, "save": 1, "rename": 0, "delete": 0, "restore_checkpoint": 1}
_FOLDER_METHODS = ("rename", "delete")
# A contents manager's methods call one another, and the inner calls must not wait.
_is_through_the_gate: ContextVar[bool] = ContextVar("is_through_the_gate", default=False)


class _Call(NamedTuple):
    """A call to one of a contents manager's methods."""

    path: str
    affects_folders: bool  # If the path is a folder, the call affects the files in it.

    def touches(self, notebook: str) -> bool:
        """A file with the notebook's stem counts too, since jupytext may pair the two."""
        is_same_stem = posixpath.splitext(self.path)[0] == posixpath.splitext(notebook)[0]
        return is_same_stem or (self.affects_folders and notebook.startswith(f"{self.path}/"))


class ContentsGate:
    """Wraps a contents manager's methods, so that one write of ours at a time has a file alone."""

    def __init__(self) -> None:
        self._calls: Counter[_Call] = Counter()  # These are under way.
        self._writing: str | None = None
        self._write_has_ended = asyncio.Event()

    def wrap(self, contents_manager: Any) -> None:
        for name, position in _GATED_METHODS.items():
            method = getattr(contents_manager, name)
            # A synchronous method runs to its end before the event loop does anything else.
            if inspect.iscoroutinefunction(method):
                setattr(
                    contents_manager, name, self._gated(method, position, name in _FOLDER_METHODS)
                )

    def is_in_use(self, path: str) -> bool:
        return any(call.touches(path) for call in self._calls)

    @contextlib.asynccontextmanager
    async def alone_with(self, path: str) -> AsyncIterator[None]:
        """Enter this straight after `is_in_use` has said no."""
        self._writing = path
        self._write_has_ended.clear()
        token = _is_through_the_gate.set(True)
        try:
            yield
        finally:
            _is_through_the_gate.reset(token)
            self._writing = None
            self._write_has_ended.set()

    def _gated(
        self, method: Callable[..., Awaitable[Any]], position: int, affects_folders: bool
    ) -> Callable[..., Awaitable[Any]]:
        @wraps(method)
        async def call_when_free(*args: Any, **kwargs: Any) -> Any:
            if _is_through_the_gate.get():
                return await method(*args, **kwargs)
            given = args[position] if len(args) > position else kwargs.get("path")
            path = str(given or kwargs.get("old_path") or "").strip("/")
            call = _Call(path, affects_folders)
            while self._writing is not None and call.touches(self._writing):
                await self._write_has_ended.wait()
            self._calls[call] += 1
            token = _is_through_the_gate.set(True)
            try:
                return await method(*args, **kwargs)
            finally:
                _is_through_the_gate.reset(token)
                self._calls -= Counter([call])

        return call_when_free
