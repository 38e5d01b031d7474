"""`import ipy_consolelog.auto` records a script, if the switch says so."""

from ._session.capture import api as _api
from ._session.capture import switch as _switch
from ._user.shell import find_shell as _find_shell

_api.start_if_switched_on(_find_shell(), _switch.is_enabled_by_default())
