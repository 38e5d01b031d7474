"""`import ipy_consolelog.auto` starts recording a script, if recording is switched on."""

import sys as _sys

from ._config import switch as _switch
from ._config.shell import find_shell as _find_shell
from ._session.capture import api as _api

if __name__ == "__main__":
    _sys.exit(
        "ipy_consolelog.auto runs nothing. To record a script, make `import ipy_consolelog.auto` "
        "its first import and set IPY_CONSOLELOG_TO_FILE=1, or run it as a job: "
        "`jupyter consolelog submit -- python SCRIPT`."
    )
_api.start_if_switched_on(_find_shell(), _switch.is_enabled_by_default())
