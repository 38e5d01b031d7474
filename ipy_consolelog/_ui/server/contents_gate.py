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
from typing import Any

# Each method of a contents manager that must wait, with the position of its path argument.
_GATED_METHODS = {"get": 0, "save": 1, "rename": 0, "delete": 0, "restore_checkpoint": 1}
# A contents manager's methods call one another, and the inner calls must not wait.
_is_through_the_gate: ContextVar[bool] = ContextVar("is_through_the_gate", default=False)


class ContentsGate:
    """Wraps a contents manager's methods, so that one write of ours at a time has a file alone."""

    def __init__(self, contents_manager: Any) -> None:
        self._calls_by_path: Counter[str] = Counter()
        self._writing: str | None = None
        self._write_has_ended = asyncio.Event()
        for name, position in _GATED_METHODS.items():
            method = getattr(contents_manager, name)
            # A synchronous method runs to its end before the event loop does anything else.
            if inspect.iscoroutinefunction(method):
                setattr(contents_manager, name, self._gated(method, position))

    def is_in_use(self, path: str) -> bool:
        return any(_touches(other, path) for other in self._calls_by_path)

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
        self, method: Callable[..., Awaitable[Any]], position: int
    ) -> Callable[..., Awaitable[Any]]:
        @wraps(method)
        async def call_when_free(*args: Any, **kwargs: Any) -> Any:
            if _is_through_the_gate.get():
                return await method(*args, **kwargs)
            given = args[position] if len(args) > position else kwargs.get("path")
            path = str(given or kwargs.get("old_path") or "").strip("/")
            while self._writing is not None and _touches(path, self._writing):
                await self._write_has_ended.wait()
            self._calls_by_path[path] += 1
            token = _is_through_the_gate.set(True)
            try:
                return await method(*args, **kwargs)
            finally:
                _is_through_the_gate.reset(token)
                self._calls_by_path -= Counter([path])

        return call_when_free


def _touches(path: str, notebook: str) -> bool:
    """Whether this is the notebook, a jupytext pair of it, or a folder that it is in."""
    is_same_stem = posixpath.splitext(path)[0] == posixpath.splitext(notebook)[0]
    return is_same_stem or notebook.startswith(f"{path}/")
