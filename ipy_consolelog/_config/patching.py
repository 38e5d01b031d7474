"""Replaces an attribute of someone else's object, and puts it back."""

from contextlib import ExitStack

_MISSING = object()


def patch(undo: ExitStack, owner: object, name: str, replacement: object) -> None:
    """If another library has since put its own there, that stays, and ours must go on working."""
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
