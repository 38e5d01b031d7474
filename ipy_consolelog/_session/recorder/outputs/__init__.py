"""Writes a kernel's kept outputs, from which a notebook's cells can be restored.

This runs in the recorder. It is imported at the kernel's first cell, so that the recorder's start
does not wait for it. `_store.outputs` defines the format and reads it. Start with `keeper`.

- `keeper`: queues output events for a thread, so that the recorder's loop never waits for the disk.
- `executions`: turns each event into entries of the session's index and of an execution's files.
- `execution_files`: the segments, bundles and frames of one execution.
- `widgets`: what Output widgets hold, and which executions show a widget that has changed.
- `widget_states`, `plotly_figures`: the last state of each widget's model.
- `pending_writes`: writes a folder's changes in an order that readers can rely on.
- `masking`: hides secrets in each type of output.
- `session_cap`, `shared_cap`: the size limits of one session, and of all sessions together.
"""
