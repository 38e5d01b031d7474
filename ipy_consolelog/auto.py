"""`import ipy_consolelog.auto` records a script, if the switch says so."""

from ._capture import api as _api
from ._capture import host as _host
from ._capture import switch as _switch

_api.start_if_switched_on(_host.find_shell(), _switch.is_enabled_by_default())
