"""What runs inside a kernel or terminal IPython: the extension, the magic and live views.

Start with `extension.py`, which loads the package and registers the magic in `magic.py`.
`display.py` decides what a displayed job or log shows. That is a `LogWidget` (`widget.py`), which
`push_thread.py` keeps current, and HTML and text, which `output_updater.py` keeps current.
"""
