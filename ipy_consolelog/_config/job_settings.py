"""The settings for a job. Variables are read again for each job, and `%config` wins over them."""

import os
import sys
from functools import cache
from typing import Any

from .._journal.options import LogOptions
from .._store.errors import ConsoleLogError
from . import config_files, notices
from .definitions import (
    DEFINITIONS,
    log_options_from,
    values_from_variables,
    variable_for,
    variables_set,
)
from .shell import find_shell

_LIMIT = "max_local_jobs"


def job_log_options(*, is_new: bool) -> LogOptions:
    """The settings for a job's log.

    A bad variable is reported only if the job `is_new`. It must not keep anyone from following or
    stopping a job that is running already.
    """
    settings = _JobSettings()
    for name in ("max_bytes", "max_parts", "mask_secrets") if is_new else ():
        if mistake := settings.mistakes.get(variable_for(name)):
            raise ConsoleLogError(mistake)
    for name in ("notify", "notify_after") if is_new else ():
        if mistake := settings.mistakes.get(variable_for(name)):
            notices.warn(mistake)  # A notification is not worth failing the job for.
    return log_options_from(settings.values | {"color": True})


def max_local_jobs() -> int:
    """The limit for a new local job. A bad value raises, or a whole sweep would start at once."""
    if _LIMIT not in variables_set() and not find_shell():
        return _limit_in_default_profile()
    settings = _JobSettings()
    is_from_variable = _LIMIT in variables_set() and _LIMIT not in settings.set_by_magic
    if mistake := settings.mistakes.get(variable_for(_LIMIT) if is_from_variable else _LIMIT):
        raise ConsoleLogError(mistake)
    return int(settings.values[_LIMIT])


def _limit_in_default_profile() -> int:
    """The limit in IPython's configuration files, for a script or the command line.

    These read no other setting from there, but a limit is of no use unless every job obeys it.
    """
    home = os.path.expanduser(config_files.ipython_folder(os.environ))
    files = config_files.of_profile(os.path.abspath(f"{home}/profile_default"), sys.executable)
    versions = [
        (path, os.path.getmtime(path)) for path in files if config_files.mentions(path, _LIMIT)
    ]
    return _load_limit(*versions) if versions else 0


@cache
def _load_limit(*versions: tuple[str, float]) -> int:
    """Run the configuration files in another process, since they are programs.

    `versions` has the path and modification time of each file that mentions the limit.
    """
    from .kernel_launch import KernelLaunch  # These imports are slow.
    from .kernel_switch import load_config_files

    launch = KernelLaunch([sys.executable], os.environ, os.curdir, "", frozenset())
    limit, mistakes = 0, dict[str, str]()
    for path, section in load_config_files(launch, is_ipython=True).items():
        if isinstance(section, dict) and _LIMIT in section:
            with notices.collect_warnings():
                limit = DEFINITIONS[_LIMIT].parse(
                    f"{_LIMIT} in {path}", section[_LIMIT], limit, mistakes
                )
        elif isinstance(section, str) and config_files.mentions(path, _LIMIT):
            raise ConsoleLogError(
                f"Cannot read {_LIMIT} from {path} ({section}). "
                f"Mend that file, or set {variable_for(_LIMIT)}."
            )
    if mistakes:
        raise ConsoleLogError(" ".join(mistakes.values()))
    return limit


class _JobSettings:
    """The settings as they are now. Bad values are noted in `mistakes`, and give no warning."""

    def __init__(self) -> None:
        self.mistakes: dict[str, str] = {}
        self.set_by_magic: set[str] = set()
        shell = find_shell()
        with notices.collect_warnings():
            self.values = self._read_in(shell) if shell else values_from_variables(self.mistakes)

    def _read_in(self, shell: Any) -> dict[str, Any]:
        # These need traitlets, which is slow to import outside IPython.
        from .settings import ConsoleLog, settings_for, values_of

        shell_settings = settings_for(shell)
        self.set_by_magic = shell_settings._set_by_magic
        by_magic = {
            name: value
            for name, value in values_of(shell_settings).items()
            if name in self.set_by_magic
        }
        settings = ConsoleLog(parent=shell, **by_magic)
        self.mistakes = settings._mistakes
        return values_of(settings)
