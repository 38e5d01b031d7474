"""Decides what belongs in a notebook's cells, and reads and writes notebook files.

This runs in the Jupyter server, and in the commands `restore`, `export` and `wait`. Start with
`planner`, which has every rule about when a cell is changed.

Pure, with no clock and no disk:

- `model`: the frozen values that the planner takes and gives.
- `matching`: which executions came from which cell.
- `planner`: for each cell, an action and a reason.
- `stream_folding`, `parsing`: outputs in the form that a page holds them.

Around those:

- `reports`: what pages have reported, as the server keeps it.
- `kernel_sessions`, for the server, and `finding`, for the commands: a notebook's sessions.
- `unrecorded`: why a notebook has none.
- `comparing`, `cell_outputs`: what a cell holds beside what was kept, and what it should hold.
- `widget_forms`, `static_widgets`: a widget as a page draws it live, or as static outputs.
- `planner_inputs`: gathers all of that from the disk, and calls the planner.
- `filling`: fills the cells of a notebook that the server saves while it has no page.
- `file_reports`, `file_status`: which version of the file pages have, and what `status` says of it.
- `file_check`: whether a file holds its kernel's latest outputs, for `wait`.
- `restore`, `export`: the two commands. They share `command`, `remarks` and `targets`.
- `export_script`: `export -o FILE.py`. `typed_cells` collects the source, and `script` lays it out.
- `ipynb`, `safe_write`: reading and writing a notebook's file.
"""
