"""Lets jobs and logs display as the live view without importing the layer that draws it."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


class Viewable:
    _render: Callable[..., dict[str, object]]  # The package sets this as it is imported.

    def _repr_mimebundle_(self, **_: object) -> dict[str, object]:
        return Viewable._render(self)
