"""These names have moved to `files`."""

from .files import copy_access, group_and_acl

__all__ = ["copy_access", "group_and_acl"]
