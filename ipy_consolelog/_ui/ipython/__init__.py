"""Runs in a kernel or terminal IPython: the extension, the magic, displays and the widget."""
