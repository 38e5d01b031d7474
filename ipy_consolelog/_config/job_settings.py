"""The settings for a job. Variables are read again for each job, and `%config` wins over them."""

from typing import Any

from .._journal.options import LogOptions
from .._store.errors import ConsoleLogError
from . import notices
from .definitions import log_options_from, values_from_variables, variable_for, variables_set
from .shell import find_shell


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
    name, settings = "max_local_jobs", _JobSettings()
    is_from_variable = name in variables_set() and name not in settings.set_by_magic
    if mistake := settings.mistakes.get(variable_for(name) if is_from_variable else name):
        raise ConsoleLogError(mistake)
    return int(settings.values[name])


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
