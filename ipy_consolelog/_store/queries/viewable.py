"""Lets jobs and logs display as the live view, without importing `_ui`, which draws it."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


class Viewable:
    """A mixin that makes IPython display an object as the live view of its log."""

    _render: Callable[..., dict[str, object]]  # `ipy_consolelog/__init__.py` sets this.

    def _repr_mimebundle_(self, **_: object) -> dict[str, object]:
        return Viewable._render(self)
