"""Tells us when the program has imported a module, so that we never import it first."""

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
    """A name also stands for copies within other packages, as `ray.cloudpickle` is."""
    finder = _Finder(listeners)
    for name, module in sys.modules.copy().items():
        finder.tell(name, module)
    sys.meta_path.insert(0, finder)
    undo.callback(finder.retire)


class _Finder:
    """Finds only what the finders after it would."""

    def __init__(self, listeners: Listeners) -> None:
        self._listeners = {f".{name}": never_raises(each) for name, each in listeners.items()}
        self._endings = tuple(self._listeners)

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if not f".{name}".endswith(self._endings) or self not in sys.meta_path:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)):
                with suppress(AttributeError, TypeError):  # A loader that cannot be changed.
                    self._tell_after_loading(spec.loader)
                return spec
        return None

    def tell(self, name: str, module: ModuleType) -> None:
        if f".{name}".endswith(self._endings):
            for ending, listener in self._listeners.items():
                if f".{name}".endswith(ending):
                    listener(module)

    def retire(self) -> None:
        self._endings = ()
        # A new list, since an import in another thread may be going through this one.
        sys.meta_path = [each for each in sys.meta_path if each is not self]

    def _tell_after_loading(self, loader: Any) -> None:
        load, once = loader.exec_module, ExitStack()

        def exec_module(module: ModuleType) -> None:
            once.close()
            load(module)
            self.tell(module.__name__, module)

        patch(once, loader, "exec_module", exec_module)
