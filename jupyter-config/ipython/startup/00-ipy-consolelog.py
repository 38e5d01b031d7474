# Loads ipy_consolelog into every IPython session and kernel. It records only when switched on.
# This runs in the user's namespace, so it binds no name, and an error must not stop later files.
try:
    __import__("ipy_consolelog._ui.extension", fromlist=["autoload"]).autoload()
except ModuleNotFoundError:
    pass  # A profile is shared with environments that lack the package.
except Exception:
    print(
        f"ipy_consolelog: could not load ({__import__('sys').exc_info()[1]!r}). "
        "Run `jupyter consolelog doctor`.",
        file=__import__("sys").stderr,
    )
