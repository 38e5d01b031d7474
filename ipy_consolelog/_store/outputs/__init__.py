"""The stored form of a kernel's outputs, and of what pages have reported about them.

Any process reads these. Only a session's recorder writes outputs, and only the server writes page
reports. Start with `values`, then `index` for a session's executions and `reading` for one's
outputs. `widget_models` and `widget_reading` read its widgets. `save_requests` carries the
requests of `wait` to the server. docs/outputs-format.md describes the files.
"""
