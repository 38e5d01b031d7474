"""What runs inside a kernel or terminal IPython: the extension, the magic and live views.

Start with `extension.py`, which loads the package and registers the magic in `magic.py`.
`display.py` decides what a displayed job or log shows. That is a widget (`widget.py`), which
`push_thread.py` keeps current, and HTML and text, which `output_updater.py` keeps current.
Several jobs are shown as a table (`job_table.py`, `log_widget.py`), which `cell_jobs.py` gives to
the cell that submits them.
"""
