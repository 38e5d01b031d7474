"""Everything that users see and type. It only presents what the packages below it do.

| Part         | What it is                                        | Runs in               |
|--------------|---------------------------------------------------|-----------------------|
| presenter.py | The words for a run's state, for all of the below | Any of the below      |
| cli/         | `jupyter consolelog`                              | Its own process       |
| ipython/     | The extension, the magic and the widget           | A kernel or IPython   |
| server/      | The HTTP routes                                   | The Jupyter server    |
| view/        | What the server and the widget both give a viewer | The server, a kernel  |
| static/      | The viewer, the list of runs and restoring        | The browser           |

Start with `presenter.py`, then the `__init__.py` of the part that you need.
"""
