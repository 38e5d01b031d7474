"""Who may use a file: its owner, mode, ACL and extended attributes."""

import errno
import os
import stat
import sys

_ACL_ATTRIBUTE = "system.posix_acl_access"


def copy_access(old: str, new: str) -> bool:
    """Give `new` the owner, mode, ACL and extended attributes of `old`. False if it cannot."""
    if sys.platform != "linux":  # Python cannot read an ACL there.
        return False
    info = os.stat(old)
    try:
        attributes = _attributes(old)
        for name in _attributes(new).keys() - attributes.keys():  # A folder can pass on an ACL.
            os.removexattr(new, name)
        for name, value in attributes.items() - _attributes(new).items():
            os.setxattr(new, name, value)
        os.chown(new, info.st_uid, info.st_gid)
        os.chmod(new, stat.S_IMODE(info.st_mode))
    except OSError:
        return False
    return True


def group_and_acl(path: str) -> tuple[int, bytes | None]:
    return os.stat(path).st_gid, _attributes(path).get(_ACL_ATTRIBUTE)


def _attributes(path: str) -> dict[str, bytes]:
    if sys.platform != "linux":
        return {}
    try:
        return {name: os.getxattr(path, name) for name in os.listxattr(path)}
    except OSError as error:
        if error.errno != errno.ENOTSUP:
            raise
        return {}
