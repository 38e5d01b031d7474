"""Startup files import this by name, and those in users' profiles outlast any upgrade."""

from .ipython.extension import autoload

__all__ = ["autoload"]
