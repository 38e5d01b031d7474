"""Replaces an attribute of another library's object, and later puts the original back."""

from contextlib import ExitStack

_MISSING = object()


def patch(undo: ExitStack, owner: object, name: str, replacement: object) -> None:
    """Set the attribute to `replacement` until `undo` is closed.

    If another library has replaced it again by then, that library's version stays. It may still
    call `replacement`, which must therefore go on working.
    """
    previous = vars(owner).get(name, _MISSING)

    def restore() -> None:
        if vars(owner).get(name) is not replacement:
            return
        if previous is _MISSING:
            delattr(owner, name)
        else:
            setattr(owner, name, previous)

    setattr(owner, name, replacement)
    undo.callback(restore)
