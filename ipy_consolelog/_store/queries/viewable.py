"""Lets jobs and logs display as the live view, without importing `_ui`, which draws it."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


class Viewable:
    """A mixin that makes IPython display an object as the live view of its log."""

    # `ipy_consolelog/__init__.py` sets these.
    _render: Callable[..., dict[str, object]]
    _add_to_table: Callable[..., None]
    _display_in_table: Callable[..., Callable[[], None] | None]

    def _repr_mimebundle_(self, **_: object) -> dict[str, object]:
        return Viewable._render(self)
