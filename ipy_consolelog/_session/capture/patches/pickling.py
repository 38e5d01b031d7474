"""Keeps the standard streams picklable by cloudpickle, as joblib, Dask and Ray need them to be.

cloudpickle pickles a file by name only if it is `sys.stdout` or `sys.stderr`. While recording,
those are `DualWriter`s, so it would no longer recognise the streams beneath them.
"""

import io
import sys
from contextlib import ExitStack
from types import ModuleType
from typing import Any

from ..dual_writer import underlying


def teach_cloudpickle(undo: ExitStack, cloudpickle: ModuleType) -> None:
    table = getattr(getattr(cloudpickle, "CloudPickler", None), "dispatch_table", {})
    if (reduce_file := table.get(io.TextIOWrapper)) is None:
        return

    def reduce(file: object) -> Any:
        for name in ("stdout", "stderr"):
            if file is underlying(getattr(sys, name)):
                return getattr, (sys, name)
        return reduce_file(file)

    table[io.TextIOWrapper] = reduce
    undo.callback(table.__setitem__, io.TextIOWrapper, reduce_file)
