"""Calls a function once the program has imported a module, so that we never import it ourselves."""

import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from ...._config.notices import never_raises
from ...._config.patching import patch

Listeners = dict[str, Callable[[ModuleType], None]]


def when_imported(undo: ExitStack, listeners: Listeners) -> None:
    """Call each listener with its module, now if that is imported already and otherwise when it is.

    A name also matches copies within other packages: "cloudpickle" matches `ray.cloudpickle`.
    """
    finder = _Finder(listeners)
    for name, module in sys.modules.copy().items():
        finder.notify(name, module)
    sys.meta_path.insert(0, finder)
    undo.callback(finder.retire)


class _Finder:
    """An entry of `sys.meta_path` that watches imports, and leaves finding to later entries."""

    def __init__(self, listeners: Listeners) -> None:
        self._listeners = {f".{name}": never_raises(each) for name, each in listeners.items()}
        self._suffixes = tuple(self._listeners)

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if not f".{name}".endswith(self._suffixes) or self not in sys.meta_path:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)):
                with suppress(AttributeError, TypeError):  # Some loaders cannot be patched.
                    self._notify_after_loading(spec.loader)
                return spec
        return None

    def notify(self, name: str, module: ModuleType) -> None:
        if f".{name}".endswith(self._suffixes):
            for suffix, listener in self._listeners.items():
                if f".{name}".endswith(suffix):
                    listener(module)

    def retire(self) -> None:
        self._suffixes = ()
        # The list is replaced and not changed, since an import in another thread may be iterating
        # over it.
        sys.meta_path = [each for each in sys.meta_path if each is not self]

    def _notify_after_loading(self, loader: Any) -> None:
        load, once = loader.exec_module, ExitStack()

        def exec_module(module: ModuleType) -> None:
            once.close()
            load(module)
            self.notify(module.__name__, module)

        patch(once, loader, "exec_module", exec_module)
