"""What the server and the widget both give a viewer, so that it looks the same through either.

This runs in the Jupyter server and in kernels. Start with `line_pages.py`, which answers a viewer's
queries, and `serializing.py`, which makes the JSON. `saved.py` is what a notebook's file keeps of a
view, and `assets.py` joins the viewer's scripts and styles. `job_table.py` and `saved_table.py`
do the same work for a table of jobs.
"""
