"""Who may use a file: its owner, mode, ACL and extended attributes."""

import errno
import os
import stat
import sys

_ACL_ATTRIBUTE = "system.posix_acl_access"


def copy_access(old: str, new: str) -> bool:
    """Give `new` the owner, mode, ACL and extended attributes of `old`. False if that fails."""
    if sys.platform != "linux":  # Python can read an ACL only on Linux.
        return False
    info = os.stat(old)
    try:
        attributes = _extended_attributes(old)
        # The new file may have inherited an ACL from its folder.
        for name in _extended_attributes(new).keys() - attributes.keys():
            os.removexattr(new, name)
        for name, value in attributes.items() - _extended_attributes(new).items():
            os.setxattr(new, name, value)
        os.chown(new, info.st_uid, info.st_gid)
        os.chmod(new, stat.S_IMODE(info.st_mode))
    except OSError:
        return False
    return True


def group_and_acl(path: str) -> tuple[int, bytes | None]:
    """A file's group id, and its ACL if it has one that Python can read."""
    return os.stat(path).st_gid, _extended_attributes(path).get(_ACL_ATTRIBUTE)


def _extended_attributes(path: str) -> dict[str, bytes]:
    if sys.platform != "linux":
        return {}
    try:
        return {name: os.getxattr(path, name) for name in os.listxattr(path)}
    except OSError as error:
        if error.errno != errno.ENOTSUP:
            raise
        return {}
