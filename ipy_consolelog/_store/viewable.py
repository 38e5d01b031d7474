"""Lets jobs and logs display as the live view without importing the layer that draws it."""

from __future__ import annotations

import sys


class Viewable:
    def _repr_mimebundle_(self, **_: object) -> dict[str, object]:
        bundle: dict[str, object] = sys.modules["ipy_consolelog"]._live_view(self)
        return bundle
